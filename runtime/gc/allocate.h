#ifndef RUNTIME_GC_ALLOCATE_H
#define RUNTIME_GC_ALLOCATE_H

#include "runtime/gc/heap.h"

/* The slow path of every allocation. `caller` is the return address into the program. */
void *allocate(struct mutator *self, const struct memgc_type *type, size_t length, bool pinned,
               const void *caller);

#endif
