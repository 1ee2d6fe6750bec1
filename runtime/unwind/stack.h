/* Which memory a walk may read.
 *
 * Tables can be wrong and stacks corrupt, so no address is read until it is known to be mapped.
 * A thread learns the extent of its own stack once. Any other stack, such as a coroutine's, may be
 * unmapped at any time, so its pages are checked again by each walk.
 */
#ifndef RUNTIME_UNWIND_STACK_H
#define RUNTIME_UNWIND_STACK_H

#include <stdbool.h>
#include <stdint.h>

/* The addresses in [low, high) are readable. */
struct window {
    uintptr_t low, high;
};

/* The part of this thread's own stack that has been checked. `low` only falls. */
extern _Thread_local struct window memgc_unwind_own_stack
    __attribute__((tls_model("initial-exec"), visibility("hidden")));

static inline bool window_holds(const struct window *window, uintptr_t start, uintptr_t end)
{
    return window->low <= start && start <= end && end <= window->high;
}

/* Moves or widens the window so that it holds [start, end), if that is readable. Changes errno. */
bool memgc_unwind_reach(struct window *window, uintptr_t start, uintptr_t end);

/* A frame's saved registers are the compiler's, and none of a sanitizer's business. */
__attribute__((no_sanitize("address", "thread", "alignment"))) static inline uintptr_t
stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address;
}

static inline bool stack_read(struct window *window, uintptr_t address, uintptr_t *value)
{
    uintptr_t end = address + sizeof *value;
    if (!address ||
        (!window_holds(window, address, end) && !memgc_unwind_reach(window, address, end)))
        return false;
    *value = stack_word(address);
    return true;
}

#endif
