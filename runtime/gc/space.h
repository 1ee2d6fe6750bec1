/* The old space: objects in cells of a size class, which only a compaction moves.
 *
 * Allocation bumps through a run of free cells, and finds the next run in the span's live bitmap.
 * It passes over a span once between two sweeps, so it has no bits to set.
 */
#ifndef RUNTIME_GC_SPACE_H
#define RUNTIME_GC_SPACE_H

#include "runtime/gc/cells.h"
#include "runtime/gc/granules.h"

/* Sizes up to 16 words have a class each. Above that there are eight to each doubling, so rounding
 * wastes less than an eighth. */
enum { CLASS_MAX_WORDS = 16384, CLASS_COUNT = 97, YOUNG_CLASS_COUNT = 49 };

static inline unsigned size_class_of(size_t words)
{
    if (__builtin_expect(words <= 16, 1))
        return (unsigned)words;
    unsigned shift = 60 - (unsigned)__builtin_clzll(words - 1);
    return 8 * shift + (unsigned)((words - 1) >> shift) + 1;
}

struct cell_run {
    word *cursor, *end;
    size_t cell_words;
    struct cell_span *span;
};

/* One worker's place in each size class. */
struct cell_runs {
    struct cell_run of_class[CLASS_COUNT];
};

/* Outside a pause, the heap's lock guards all of this. */
struct space {
    pthread_mutex_t promotion_lock; /* guards `granules` and `partial` among workers */
    struct granules granules;
    struct cell_span *partial[CLASS_COUNT]; /* swept spans with free cells */
    uint32_t epoch;                         /* counts markings; its parity picks the bitmaps */
    bool sweeping;
    size_t object_words; /* in objects that are not yet found dead */
};

static inline unsigned space_live_bitmap(const struct space *space)
{
    return space->epoch & 1;
}

static inline unsigned space_mark_bitmap(const struct space *space)
{
    return ~space->epoch & 1;
}

static inline bool space_is_marked(const struct space *space, const void *object)
{
    return cell_test(cell_of(object), space_mark_bitmap(space));
}

/* The most granules that `workers` can fill with copies of `young_words`. */
size_t space_granules_for_promotion(size_t young_words, unsigned workers);

/* Refills an empty run during a minor collection, from reserved granules if need be. */
void space_refill_for_promotion(struct space *space, struct cell_run *run, unsigned size_class);

/* Returns a cell with its contents undefined, for large_zero(). Returns NULL if that takes more
 * than `room_bytes` of new granules, or the system refuses. */
word *space_allocate(struct space *space, struct cell_runs *runs, size_t words, size_t room_bytes);

/* Takes over a segment of the nursery, with the objects that have live bits in it. */
void space_adopt(struct space *space, struct segment *segment);

/* Brings the frontiers of these runs' spans up to date, as the next three functions need. */
void space_publish_runs(struct cell_runs *runs);
/* `cell` is any word of a segment's data. */
bool space_holds_object(const struct space *space, const word *cell);
/* The cell of the object that has this word, or NULL. `address` is any in the segment's mapping. */
word *space_cell_around(const struct space *space, struct segment *segment, const word *address);
void space_each_object(struct space *space, void (*visit)(void *object, void *context),
                       void *context);

#endif
