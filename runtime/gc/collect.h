/* A pause: a minor collection, and then whatever major work is due. The verifier checks both. */
#ifndef RUNTIME_GC_COLLECT_H
#define RUNTIME_GC_COLLECT_H

#include "runtime/gc/heap.h"

/* For the leader of a stopped world. Callbacks that become due are queued on the leader. */
void collect_stopped(struct mutator *leader, enum memgc_collection collection, const char *cause);

/* Stops the world and collects, unless another thread stops it first. */
void collect_if_first(struct mutator *self, const char *cause);

/* Every reference in a root or an object leads to an object. This check needs some memory, and is
 * left out if there is none. */
void verify_references(struct memgc_heap *heap);

/* At the end of marking: no root and no marked object refers to an object that is not marked, and
 * the words counted are the words marked. */
void verify_marks(struct memgc_heap *heap);

#endif
