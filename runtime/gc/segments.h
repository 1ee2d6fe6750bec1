/* The old space's memory: segments from the system, and rows of blocks from segments.
 *
 * Invariant: at least `promised` blocks are free, so promotion never has to ask the system for
 * anything. The caller does the locking.
 */
#ifndef RUNTIME_GC_SEGMENTS_H
#define RUNTIME_GC_SEGMENTS_H

#include "runtime/gc/segment.h"
#include "runtime/gc/stack.h"

#include <pthread.h>

struct blocks {
    struct segment *segments; /* those that do not wait to be swept */
    struct segment *unswept;
    struct segment *roomy[SEGMENT_BLOCKS + 1]; /* by their longest row of free blocks */
    struct stack untouched;                    /* segments that are mapped and no more */
    bool frugal; /* release the end of a segment that is too short for one more large object */
    size_t free;
    size_t promised;
    size_t used_bytes; /* in spans */
    size_t held_bytes; /* with pages behind them, headers included */
};

/* Sets `count` blocks aside for promotion, in place of the last promise. */
bool blocks_promise(struct blocks *blocks, size_t count);

/* Unless `wanted` free blocks have pages already, faults one more segment in, so that a pause need
 * not. The caller's lock is let go meanwhile, so no pause may begin before this returns. */
void blocks_warm(struct blocks *blocks, size_t wanted, pthread_mutex_t *lock);

/* These return a span with only its extent filled in. */
struct span *blocks_take_promised(struct blocks *blocks);
/* NULL if the system refuses. More than SEGMENT_BLOCKS make an oversized, zeroed segment. */
struct span *blocks_take(struct blocks *blocks, size_t count);

/* After giving spans of a segment back, the caller must call blocks_keep() or blocks_unmap(). */
void blocks_give(struct blocks *blocks, struct span *span);
/* These take a segment that is on neither list. `trim` releases the pages of its free blocks. */
void blocks_keep(struct blocks *blocks, struct segment *segment, bool trim);
void blocks_unmap(struct blocks *blocks, struct segment *segment);

void blocks_unmap_untouched(struct blocks *blocks);
void blocks_free(struct blocks *blocks);

void blocks_each_segment(struct blocks *blocks,
                         void (*visit)(struct segment *segment, void *context), void *context);

#endif
