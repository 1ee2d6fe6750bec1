/* The layout of the old space.
 *
 * A segment is an aligned huge page: a header, then 62 tiles of 32 KiB. A span is a row of tiles
 * that is cut into cells of one size. A large object has a segment of its own length; see large.h.
 *
 * The header has two bitmaps, each with a bit for every word, which is set only for the first word
 * of a cell. One shows what the last major collection found alive, and the next collection marks
 * in the other. Then they trade places, so sweeping never reads an object.
 *
 * The tiles begin one word before a page does. So a cell with an even number of words holds an
 * object at a multiple of 16, and no object has the address at which its segment ends.
 */
#ifndef RUNTIME_GC_SEGMENT_H
#define RUNTIME_GC_SEGMENT_H

#include "runtime/gc/object.h"
#include "runtime/gc/os.h"

enum {
    TILE_WORDS = 4096,
    TILE_BYTES = TILE_WORDS * WORD_BYTES,
    TILE_BITMAP_WORDS = TILE_WORDS / 64,
    SEGMENT_BYTES = OS_HUGE_PAGE_BYTES,
    SEGMENT_TILES = 62,
    SEGMENT_WORDS = SEGMENT_TILES * TILE_WORDS,
    SEGMENT_DATA_BYTES = SEGMENT_WORDS * WORD_BYTES,
};

#define SEGMENT_ALL_TILES ((UINT64_C(1) << SEGMENT_TILES) - 1)

/* The size class of a tile that was part of the nursery. Its objects have any young size, only
 * their live bits show where they are, and nothing is allocated between them. */
enum { SPAN_MIXED = UINT8_MAX };

/* A cell holds an object if its live bit is set, or if it lies before the frontier of a span that
 * has been swept. */
struct span {
    struct span *next; /* with free cells, in the same size class */
    size_t cell_words;
    uint32_t frontier_words;
    uint32_t epoch;     /* the space's, if the span has been swept since the last marking */
    uint8_t size_class; /* 0 for a span of one big cell */
    uint8_t tiles;
    uint8_t first_tile; /* set for each tile of the span; the rest only for the first */
};

struct segment {
    uint64_t bitmaps[2][SEGMENT_TILES * TILE_BITMAP_WORDS];
    struct segment *next;
    struct segment *next_roomy, **back_roomy; /* among those with as long a row of free tiles */
    uint64_t free_tiles;                      /* a bit for each */
    uint64_t held_tiles;                      /* those that have pages behind them */
    size_t huge_bytes;                        /* the length of a large object's segment, or 0 */
    bool reused;                              /* it has held another large object */
    struct span spans[SEGMENT_TILES];
    word data[];
};

_Static_assert(sizeof(struct segment) + sizeof(word[SEGMENT_WORDS + 1]) == SEGMENT_BYTES,
               "the header fills two tiles but for a word");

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

static inline struct span *span_of(const word *cell)
{
    struct segment *segment = segment_of(cell);
    return &segment->spans[segment->spans[cell_index(cell) / TILE_WORDS].first_tile];
}

static inline word *span_start(const struct span *span)
{
    return segment_of(span)->data + (size_t)span->first_tile * TILE_WORDS;
}

static inline word *span_end(const struct span *span)
{
    return span_start(span) + (size_t)span->tiles * TILE_WORDS;
}

static inline uint64_t *span_bitmap(const struct span *span, unsigned bitmap)
{
    return segment_of(span)->bitmaps[bitmap] + (size_t)span->first_tile * TILE_BITMAP_WORDS;
}

static inline size_t span_bitmap_words(const struct span *span)
{
    return span->size_class ? span->tiles * TILE_BITMAP_WORDS : 1;
}

static inline size_t span_count_bits(const struct span *span, unsigned bitmap)
{
    const uint64_t *bits = span_bitmap(span, bitmap);
    size_t count = 0;
    for (size_t i = 0; i < span_bitmap_words(span); i++)
        if (bits[i])
            count += (size_t)__builtin_popcountll(bits[i]);
    return count;
}

static inline void span_clear_bits(const struct span *span, unsigned bitmap)
{
    __builtin_memset(span_bitmap(span, bitmap), 0, span_bitmap_words(span) * sizeof(uint64_t));
}

static inline size_t span_cells(const struct span *span)
{
    return span->size_class ? (uint32_t)span->tiles * TILE_WORDS / (uint32_t)span->cell_words : 1;
}

static inline uint64_t tile_mask(unsigned first, unsigned count)
{
    return ((UINT64_C(1) << count) - 1) << first;
}

/* The first span that begins at or after `tile`, or NULL. `tile` is not inside a span. */
static inline struct span *segment_span_from(struct segment *segment, unsigned tile)
{
    uint64_t used = (~segment->free_tiles & SEGMENT_ALL_TILES) >> tile;
    return used ? &segment->spans[tile + (unsigned)__builtin_ctzll(used)] : NULL;
}

static inline struct span *span_after(const struct span *span)
{
    return segment_span_from(segment_of(span), span->first_tile + span->tiles);
}

#endif
