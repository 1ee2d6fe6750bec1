/* A minor collection copies every young object that is still reachable into the old space. */
#ifndef RUNTIME_GC_MINOR_H
#define RUNTIME_GC_MINOR_H

#include "runtime/gc/heap.h"

/* Leaves the nursery empty, and returns the words promoted. */
size_t minor_collect(struct mutator *leader);

/* Once the copying is done: where a reference points now, or NULL if its object is dead. */
static inline void *minor_survivor(const struct memgc_heap *heap, void *value)
{
    if (!heap_is_young(heap, value))
        return value;
    word header = *cell_of(value);
    return header_is_forward(header) ? (void *)header : NULL;
}

#endif
