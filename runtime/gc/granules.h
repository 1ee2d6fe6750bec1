/* The old space's memory: segments from the system, and rows of granules from segments.
 *
 * Invariant: at least `reserved` granules are free, so promotion never has to ask the system for
 * anything. The caller does the locking.
 */
#ifndef RUNTIME_GC_GRANULES_H
#define RUNTIME_GC_GRANULES_H

#include "runtime/gc/large.h"
#include "runtime/gc/segment_map.h"
#include "runtime/gc/word_stack.h"

#include <pthread.h>

struct granules {
    struct segment *segments; /* those that do not wait to be swept */
    struct segment *unswept;
    struct segment *with_room[SEGMENT_GRANULES + 1]; /* by their longest row of free granules */
    struct word_stack untouched; /* segments that are mapped, and have no pages yet */
    bool trims_ends; /* release the end of a segment that is too short for one more large object */
    size_t free;
    size_t reserved;
    size_t used_bytes; /* in spans */
    size_t held_bytes; /* with pages behind them, headers and spares included */
    struct spares spares;
    atomic_uchar *map; /* or NULL; see segment_map.h */
};

/* Sets `count` granules aside for promotion, in place of the last reservation. */
bool granules_reserve(struct granules *granules, size_t count);

/* Unless `wanted` free granules have pages already, faults one more segment in, so that a pause
 * need not. The caller's lock is let go meanwhile, so no pause may begin before this returns. */
void granules_prefault(struct granules *granules, size_t wanted, pthread_mutex_t *lock);

/* These return a span with only its extent filled in. */
struct cell_span *granules_take_reserved(struct granules *granules);
/* NULL if the system refuses. LARGE_MIN_GRANULES or more get a segment to themselves. */
struct cell_span *granules_take(struct granules *granules, size_t count);

/* Takes over a segment that was mapped elsewhere, and whose spans are filled in. */
void granules_adopt(struct granules *granules, struct segment *segment, uint64_t used_granules);

/* After giving spans of a segment back, the caller must call granules_keep() or
 * granules_unmap(). */
void granules_give(struct granules *granules, struct cell_span *span);
/* These take a segment that is on neither list. `trim` releases the pages of its free granules. */
void granules_keep(struct granules *granules, struct segment *segment, bool trim);
void granules_unmap(struct granules *granules, struct segment *segment);

/* For an empty segment of a large object, in place of those two. */
void granules_retire(struct granules *granules, struct segment *segment);
/* Unmaps spares until `bytes` have gone or none is left, and returns how much has. */
size_t granules_drop_spares(struct granules *granules, size_t bytes);

void granules_unmap_untouched(struct granules *granules);
void granules_free(struct granules *granules);

void granules_each_segment(struct granules *granules,
                           void (*visit)(struct segment *segment, void *context), void *context);

#endif
