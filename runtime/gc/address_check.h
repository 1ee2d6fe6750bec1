/* Tells whether any value at all is the address of an object, without reading through it. A check
 * is opened in a pause, and is valid until the heap changes. */
#ifndef RUNTIME_GC_ADDRESS_CHECK_H
#define RUNTIME_GC_ADDRESS_CHECK_H

#include "runtime/gc/object_bitmap.h"

struct address_check {
    struct memgc_heap *heap;
    struct object_bitmap young; /* set for young objects only */
};

/* Returns false if memory is short. Either way, the check must be closed. */
bool address_check_open(struct address_check *check, struct memgc_heap *heap);
bool address_check_is_object(const struct address_check *check, const void *value);
void address_check_close(struct address_check *check);

#endif
