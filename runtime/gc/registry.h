/* The heaps of the process, for what concerns them all: a fork, the exit, a change of recording. */
#ifndef RUNTIME_GC_REGISTRY_H
#define RUNTIME_GC_REGISTRY_H

#include "runtime/gc/heap.h"

void registry_add(struct memgc_heap *heap);
void registry_remove(struct memgc_heap *heap);

/* Sends every mutator of every heap to its slow path. */
void registry_interrupt_all(void);

/* Visits each heap. Does nothing if the registry's lock stays held, as it does if the calling
 * thread was interrupted while it held it. `self` is the calling thread's mutator if that is
 * running, else NULL. */
void registry_try_each(void (*visit)(struct memgc_heap *heap, struct mutator *self));

#endif
