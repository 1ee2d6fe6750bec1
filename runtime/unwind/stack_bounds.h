/* Which memory a walk may read.
 *
 * Tables can be wrong and stacks corrupt, so no address is read until it is known to be mapped.
 * A thread learns the bounds of its own stack once. Any other stack, such as a coroutine's, may be
 * unmapped at any time, so its pages are checked again by each walk.
 */
#ifndef RUNTIME_UNWIND_STACK_BOUNDS_H
#define RUNTIME_UNWIND_STACK_BOUNDS_H

#include "base/address_range.h"

/* The part of this thread's own stack that has been checked. `start` only falls. */
extern _Thread_local struct address_range memgc_unwind_own_stack
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Extends that down to `address`, if all between is readable. Changes errno. */
void memgc_unwind_probe_own_stack(uintptr_t address);

/* Whether the address is in a frame of one of this function's callers, as a local array is. On
 * another stack than the thread's own, it may also be true of other memory. */
bool memgc_unwind_is_in_callers(uintptr_t address);

/* If [start, end) is readable, moves or extends `readable` to cover it. Changes errno. */
bool memgc_unwind_reach(struct address_range *readable, uintptr_t start, uintptr_t end);

/* Saved registers are no C objects, so a sanitizer would report reading them. */
__attribute__((no_sanitize("address", "thread", "alignment"))) static inline uintptr_t
stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

static inline bool stack_read(struct address_range *readable, uintptr_t address, uintptr_t *value)
{
    uintptr_t end = address + sizeof *value;
    if (!address ||
        (!range_covers(readable, address, end) && !memgc_unwind_reach(readable, address, end)))
        return false;
    *value = stack_word(address);
    return true;
}

#endif
