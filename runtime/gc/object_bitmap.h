/* A bit for each object of a heap, kept outside it, for the length of a pause. */
#ifndef RUNTIME_GC_OBJECT_BITMAP_H
#define RUNTIME_GC_OBJECT_BITMAP_H

#include "runtime/gc/heap.h"

enum { BITS_PER_WORD = 64, BITMAP_WORDS_PER_SEGMENT = SEGMENT_BYTES / WORD_BYTES / BITS_PER_WORD };

/* The nursery is aligned like a segment, so it is treated as a row of them. */
struct object_bitmap {
    uintptr_t lowest, highest; /* of the segments' addresses */
    uint64_t **of_slot; /* for each place of a segment between them; NULL where there is none */
    uint64_t *words;
    size_t word_count, words_given;
};

/* All clear. Returns false if memory is short; either way, the bitmap must be freed. */
bool object_bitmap_create(struct object_bitmap *bitmap, struct memgc_heap *heap);
void object_bitmap_free(struct object_bitmap *bitmap);

/* Whether the bitmap has a bit for this address, which may be any. The next two functions need one
 * that has. */
static inline bool object_bitmap_covers(const struct object_bitmap *bitmap, const void *object)
{
    uintptr_t segment = (uintptr_t)segment_of(cell_of(object));
    return segment >= bitmap->lowest && segment <= bitmap->highest &&
           bitmap->of_slot[(segment - bitmap->lowest) / SEGMENT_BYTES];
}

static inline uint64_t *object_bitmap_word(const struct object_bitmap *bitmap, const void *object)
{
    uintptr_t offset = (uintptr_t)cell_of(object) - bitmap->lowest;
    return bitmap->of_slot[offset / SEGMENT_BYTES] +
           offset % SEGMENT_BYTES / WORD_BYTES / BITS_PER_WORD;
}

static inline uint64_t object_bitmap_bit(const void *object)
{
    return UINT64_C(1) << (uintptr_t)cell_of(object) / WORD_BYTES % BITS_PER_WORD;
}

#endif
