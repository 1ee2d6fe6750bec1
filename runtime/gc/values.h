/* Which words are references, in a heap that tags or boxes them.
 *
 * A `value` is a word as the program stores it in a slot, and an `object` is a bare address. The
 * address lies in bits 3 to 47 of a value, and the collector never changes the other bits.
 */
#ifndef RUNTIME_GC_VALUES_H
#define RUNTIME_GC_VALUES_H

#include "runtime/gc/object.h"

#include <memgc/heap.h>

#define VALUE_BOX_BITS (~(word)0 << 48)
#define VALUE_ADDRESS_BITS (~VALUE_BOX_BITS - (WORD_BYTES - 1))

struct values {
    word box_mask, box_tag;
    uint8_t pointer_tags;
    bool bare;    /* an address with no box is a reference */
    bool outside; /* an address may lie outside the heap */
    bool aligned; /* an object at a multiple of 16 must move to another */
    bool plain;   /* all of these have their defaults, and the loops have a version for that */
};

/* Returns 0, or -EINVAL with memgc_error() set. */
int values_resolve(const struct memgc_options *given, struct values *values);

/* NULL for an immediate. */
ALWAYS_INLINE void *values_address(const struct values *values, const void *value)
{
    word bits = (word)value;
    bool boxed = (bits & values->box_mask) == values->box_tag;
    bool bare = values->bare && !(bits & VALUE_BOX_BITS);
    bool tagged = values->pointer_tags >> bits % WORD_BYTES & 1;
    return tagged && (boxed || bare) ? (void *)(bits & VALUE_ADDRESS_BITS) : NULL;
}

/* The address in a value that is known to be NULL or a reference. */
static inline void *value_object(const void *value)
{
    return (void *)((word)value & VALUE_ADDRESS_BITS);
}

/* Some value that refers to the object. */
static inline void *values_wrap(const struct values *values, const void *object)
{
    return (void *)((word)object | values->box_tag | (word)__builtin_ctz(values->pointer_tags));
}

static inline void *value_moved(const void *value, const void *from, const void *to)
{
    return (void *)((word)value - (word)from + (word)to);
}

#endif
