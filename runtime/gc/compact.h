/* Compaction moves the objects of thinly filled spans into the holes of others of their class, so
 * it needs no memory. It follows the sweep of a full collection, in the same pause. */
#ifndef RUNTIME_GC_COMPACT_H
#define RUNTIME_GC_COMPACT_H

#include "runtime/gc/heap.h"

/* Ends by beginning another sweep, which frees the emptied spans. The caller must finish that. */
void compact(struct memgc_heap *heap);

#endif
