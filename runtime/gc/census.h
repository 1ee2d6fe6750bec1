/* Tells whether any value at all is the address of an object, without following it. A census is
 * taken in a pause, and holds until the heap changes. */
#ifndef RUNTIME_GC_CENSUS_H
#define RUNTIME_GC_CENSUS_H

#include "runtime/gc/object_bitmap.h"

struct census {
    struct memgc_heap *heap;
    struct object_bitmap young; /* set for young objects only */
};

/* Returns false if memory is short. Either way, the census must be closed. */
bool census_take(struct census *census, struct memgc_heap *heap);
bool census_has(const struct census *census, const void *value);
void census_close(struct census *census);

#endif
