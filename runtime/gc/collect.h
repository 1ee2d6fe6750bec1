/* A pause: a minor collection, and then whatever major work is due. */
#ifndef RUNTIME_GC_COLLECT_H
#define RUNTIME_GC_COLLECT_H

#include "runtime/gc/heap.h"

/* For the leader of a stopped world. The callbacks that become due are left with it. */
void collect_stopped(struct mutator *leader, enum memgc_collection collection, const char *cause);

/* Stops the world and collects, unless another thread stops it first. */
void collect_if_first(struct mutator *self, const char *cause);

#endif
