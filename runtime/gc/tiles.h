/* The old space's memory: segments from the system, and rows of tiles from segments.
 *
 * Invariant: at least `promised` tiles are free, so promotion never has to ask the system for
 * anything. The caller does the locking.
 */
#ifndef RUNTIME_GC_TILES_H
#define RUNTIME_GC_TILES_H

#include "runtime/gc/large.h"
#include "runtime/gc/segment_map.h"
#include "runtime/gc/stack.h"

#include <pthread.h>

struct tiles {
    struct segment *segments; /* those that do not wait to be swept */
    struct segment *unswept;
    struct segment *roomy[SEGMENT_TILES + 1]; /* by their longest row of free tiles */
    struct stack untouched;                   /* segments that are mapped and no more */
    bool frugal; /* release the end of a segment that is too short for one more large object */
    size_t free;
    size_t promised;
    size_t used_bytes; /* in spans */
    size_t held_bytes; /* with pages behind them, headers and spares included */
    struct spares spares;
    atomic_uchar *map; /* or NULL; see segment_map.h */
};

/* Sets `count` tiles aside for promotion, in place of the last promise. */
bool tiles_promise(struct tiles *tiles, size_t count);

/* Unless `wanted` free tiles have pages already, faults one more segment in, so that a pause need
 * not. The caller's lock is let go meanwhile, so no pause may begin before this returns. */
void tiles_warm(struct tiles *tiles, size_t wanted, pthread_mutex_t *lock);

/* These return a span with only its extent filled in. */
struct span *tiles_take_promised(struct tiles *tiles);
/* NULL if the system refuses. LARGE_MIN_TILES or more get a segment to themselves. */
struct span *tiles_take(struct tiles *tiles, size_t count);

/* Takes over a segment that was mapped elsewhere, and whose spans are filled in. */
void tiles_adopt(struct tiles *tiles, struct segment *segment, uint64_t used_tiles);

/* After giving spans of a segment back, the caller must call tiles_keep() or tiles_unmap(). */
void tiles_give(struct tiles *tiles, struct span *span);
/* These take a segment that is on neither list. `trim` releases the pages of its free tiles. */
void tiles_keep(struct tiles *tiles, struct segment *segment, bool trim);
void tiles_unmap(struct tiles *tiles, struct segment *segment);

/* For an empty segment of a large object, in place of those two. */
void tiles_retire(struct tiles *tiles, struct segment *segment);
/* Unmaps spares until `bytes` have gone or none is left, and returns how much has. */
size_t tiles_drop_spares(struct tiles *tiles, size_t bytes);

void tiles_unmap_untouched(struct tiles *tiles);
void tiles_free(struct tiles *tiles);

void tiles_each_segment(struct tiles *tiles, void (*visit)(struct segment *segment, void *context),
                        void *context);

#endif
