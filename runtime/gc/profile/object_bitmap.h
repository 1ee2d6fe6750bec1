/* A bit for each object of a heap, kept outside it, for the length of a census. */
#ifndef RUNTIME_GC_PROFILE_OBJECT_BITMAP_H
#define RUNTIME_GC_PROFILE_OBJECT_BITMAP_H

#include "runtime/gc/census.h"

enum { BITS_PER_WORD = 64, BITMAP_WORDS_PER_SEGMENT = SEGMENT_BYTES / WORD_BYTES / BITS_PER_WORD };

/* The nursery is aligned like a segment, so it is treated as a row of them. */
struct object_bitmap {
    uintptr_t lowest;   /* of the segments' addresses */
    uint64_t **of_slot; /* for each place of a segment from there up */
    size_t slots;
    uint64_t *words;
    size_t word_count;
};

/* All clear. Returns false if memory is short; either way, the bitmap must be freed. */
bool object_bitmap_create(struct object_bitmap *bitmap, const struct census *census);
void object_bitmap_free(struct object_bitmap *bitmap);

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
