/* The layout of the old space.
 *
 * A segment is an aligned huge page: a header, then 62 granules of 32 KiB. A span is a row of
 * granules that is cut into cells of one size. A large object has a segment of its own length; see
 * large.h.
 *
 * The header has two bitmaps, each with a bit for every word, which is set only for the first word
 * of a cell. One shows what the last major collection found alive, and the next collection marks in
 * the other. Then they swap roles, so sweeping never reads an object.
 *
 * The granules begin one word before a page does. So a cell with an even number of words holds an
 * object at a multiple of 16, and no object has the address at which its segment ends.
 */
#ifndef RUNTIME_GC_SEGMENT_H
#define RUNTIME_GC_SEGMENT_H

#include "runtime/gc/object.h"
#include "runtime/gc/os.h"

enum {
    GRANULE_WORDS = 4096,
    GRANULE_BYTES = GRANULE_WORDS * WORD_BYTES,
    GRANULE_BITMAP_WORDS = GRANULE_WORDS / 64,
    SEGMENT_BYTES = OS_HUGE_PAGE_BYTES,
    SEGMENT_GRANULES = 62,
    SEGMENT_WORDS = SEGMENT_GRANULES * GRANULE_WORDS,
    SEGMENT_DATA_BYTES = SEGMENT_WORDS * WORD_BYTES,
};

#define SEGMENT_ALL_GRANULES ((UINT64_C(1) << SEGMENT_GRANULES) - 1)

/* The size class of a granule that was part of the nursery. Its objects have any young size, only
 * their live bits show where they are, and nothing is allocated between them. */
enum { SPAN_MIXED = UINT8_MAX };

/* A cell holds an object if its live bit is set, or if it lies before the frontier of a span that
 * has been swept. */
struct cell_span {
    struct cell_span *next; /* with free cells, in the same size class */
    size_t cell_words;
    uint32_t frontier_words;
    uint32_t epoch;     /* the space's, if the span has been swept since the last marking */
    uint8_t size_class; /* 0 for a span of one big cell */
    uint8_t granules;
    uint8_t first_granule; /* set for each granule of the span; the rest only for the first */
};

struct segment {
    uint64_t bitmaps[2][SEGMENT_GRANULES * GRANULE_BITMAP_WORDS];
    struct segment *next;
    /* Its place among the segments whose longest row of free granules is as long. */
    struct segment *next_with_room, **back_with_room;
    uint64_t free_granules; /* a bit for each */
    uint64_t held_granules; /* those that have pages behind them */
    size_t huge_bytes;      /* the length of a large object's segment, or 0 */
    bool reused;            /* it has held another large object */
    struct cell_span spans[SEGMENT_GRANULES];
    word data[];
};

_Static_assert(sizeof(struct segment) + sizeof(word[SEGMENT_WORDS + 1]) == SEGMENT_BYTES,
               "the header fills two granules but for a word");

/* For a cell, or for anything in a segment's header. */
static inline struct segment *segment_of(const void *address)
{
    return (struct segment *)((uintptr_t)address & -(uintptr_t)SEGMENT_BYTES);
}

/* A cell's index in its segment's data, and so in the bitmaps. */
static inline size_t cell_index(const word *cell)
{
    return ((uintptr_t)cell % SEGMENT_BYTES - sizeof(struct segment)) / WORD_BYTES;
}

static inline uint64_t *cell_bitmap_word(const word *cell, unsigned bitmap)
{
    return &segment_of(cell)->bitmaps[bitmap][cell_index(cell) / 64];
}

static inline uint64_t cell_bit(const word *cell)
{
    return UINT64_C(1) << (uintptr_t)(cell + 1) / WORD_BYTES % 64;
}

static inline bool cell_test(const word *cell, unsigned bitmap)
{
    return __atomic_load_n(cell_bitmap_word(cell, bitmap), __ATOMIC_RELAXED) & cell_bit(cell);
}

/* Sets the bit, and returns whether it was clear. `shared` says that other threads may be setting
 * bits near it; no other data is ordered by them. */
ALWAYS_INLINE bool cell_set(const word *cell, unsigned bitmap, bool shared)
{
    uint64_t *bits = cell_bitmap_word(cell, bitmap);
    uint64_t bit = cell_bit(cell);
    uint64_t before = shared ? __atomic_load_n(bits, __ATOMIC_RELAXED) : *bits;
    if (before & bit)
        return false;
    if (shared)
        return !(__atomic_fetch_or(bits, bit, __ATOMIC_RELAXED) & bit);
    *bits = before | bit;
    return true;
}

static inline void cell_clear(const word *cell, unsigned bitmap)
{
    *cell_bitmap_word(cell, bitmap) &= ~cell_bit(cell);
}

static inline struct cell_span *span_of(const word *cell)
{
    struct segment *segment = segment_of(cell);
    return &segment->spans[segment->spans[cell_index(cell) / GRANULE_WORDS].first_granule];
}

static inline word *span_start(const struct cell_span *span)
{
    return segment_of(span)->data + (size_t)span->first_granule * GRANULE_WORDS;
}

static inline word *span_end(const struct cell_span *span)
{
    return span_start(span) + (size_t)span->granules * GRANULE_WORDS;
}

static inline uint64_t *span_bitmap(const struct cell_span *span, unsigned bitmap)
{
    return segment_of(span)->bitmaps[bitmap] + (size_t)span->first_granule * GRANULE_BITMAP_WORDS;
}

static inline size_t span_bitmap_words(const struct cell_span *span)
{
    return span->size_class ? span->granules * GRANULE_BITMAP_WORDS : 1;
}

static inline size_t span_count_bits(const struct cell_span *span, unsigned bitmap)
{
    const uint64_t *bits = span_bitmap(span, bitmap);
    size_t count = 0;
    for (size_t i = 0; i < span_bitmap_words(span); i++)
        if (bits[i])
            count += (size_t)__builtin_popcountll(bits[i]);
    return count;
}

static inline void span_clear_bits(const struct cell_span *span, unsigned bitmap)
{
    __builtin_memset(span_bitmap(span, bitmap), 0, span_bitmap_words(span) * sizeof(uint64_t));
}

static inline size_t span_cells(const struct cell_span *span)
{
    return span->size_class ? (uint32_t)span->granules * GRANULE_WORDS / (uint32_t)span->cell_words
                            : 1;
}

static inline uint64_t granule_mask(unsigned first, unsigned count)
{
    return ((UINT64_C(1) << count) - 1) << first;
}

/* The first span that begins at or after `granule`, or NULL. `granule` is not inside a span. */
static inline struct cell_span *segment_span_from(struct segment *segment, unsigned granule)
{
    uint64_t used = (~segment->free_granules & SEGMENT_ALL_GRANULES) >> granule;
    return used ? &segment->spans[granule + (unsigned)__builtin_ctzll(used)] : NULL;
}

static inline struct cell_span *span_after(const struct cell_span *span)
{
    return segment_span_from(segment_of(span), span->first_granule + span->granules);
}

#endif
