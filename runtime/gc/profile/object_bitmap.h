/* A bit for each object of a heap, kept outside it, for the length of a census. */
#ifndef RUNTIME_GC_PROFILE_OBJECT_BITMAP_H
#define RUNTIME_GC_PROFILE_OBJECT_BITMAP_H

#include "runtime/gc/census.h"

enum { NOTES_PER_WORD = 64, NOTE_WORDS_PER_SEGMENT = SEGMENT_BYTES / WORD_BYTES / NOTES_PER_WORD };

/* The nursery is aligned like a segment, so it is treated as a row of them. */
struct notes {
    uintptr_t lowest;   /* of the segments' addresses */
    uint64_t **of_slot; /* for each place of a segment from there up */
    size_t slots;
    uint64_t *words;
    size_t word_count;
};

/* All clear. Returns false if memory is short; either way, the notes must be freed. */
bool notes_create(struct notes *notes, const struct census *census);
void notes_free(struct notes *notes);

static inline uint64_t *notes_word(const struct notes *notes, const void *object)
{
    uintptr_t offset = (uintptr_t)cell_of(object) - notes->lowest;
    return notes->of_slot[offset / SEGMENT_BYTES] +
           offset % SEGMENT_BYTES / WORD_BYTES / NOTES_PER_WORD;
}

static inline uint64_t notes_bit(const void *object)
{
    return UINT64_C(1) << (uintptr_t)cell_of(object) / WORD_BYTES % NOTES_PER_WORD;
}

#endif
