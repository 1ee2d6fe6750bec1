/* A minor collection copies every young object that is still reachable into the old space. */
#ifndef RUNTIME_GC_MINOR_H
#define RUNTIME_GC_MINOR_H

#include "runtime/gc/heap.h"

/* Leaves the nursery empty, and returns the words promoted. */
size_t minor_collect(struct mutator *leader);

/* Once the copying is done: where an object is now, or NULL if it is dead. */
static inline void *minor_survivor(const struct memgc_heap *heap, void *value)
{
    if (!heap_is_young(heap, value))
        return value;
    word header = __atomic_load_n(cell_of(value), __ATOMIC_RELAXED);
    return header_is_forward(header) ? (void *)header : NULL;
}

/* The same for a slot's value, which keeps its tag. */
static inline void *minor_surviving_value(const struct memgc_heap *heap, void *value)
{
    if (!heap_holds_young(heap, value))
        return value;
    void *survivor = minor_survivor(heap, value_object(value));
    return survivor ? value_moved(value, value_object(value), survivor) : NULL;
}

#endif
