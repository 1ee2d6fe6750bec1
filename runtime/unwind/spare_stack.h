/* A walk takes some KiB of stack, which a coroutine, a handler on an alternate stack or a thread
 * near its limit may not have. Such a thread borrows a spare stack.
 *
 * Signals are blocked meanwhile. A handler would otherwise run on that stack, where a collector
 * would look for the thread's variables, or start again at the top of an alternate stack that is in
 * use. So the work must not wait for a lock: its holder may have been stopped by a collector that
 * now waits for this thread.
 */
#ifndef RUNTIME_UNWIND_SPARE_STACK_H
#define RUNTIME_UNWIND_SPARE_STACK_H

#include "base/thread_local.h"
#include "runtime/unwind/stack_bounds.h"

#include <stdatomic.h>
#include <stddef.h>

enum { STACK_ROOM_BYTES = 8 * 1024 };

/* Set for good once readable memory below a stack pointer may not be stack: the program may have a
 * stack inside another, or one with no guard page. */
extern atomic_bool memgc_stacks_are_unguarded __attribute__((visibility("hidden")));

/* Set while rt_sigaction() is known to be allowed. */
extern atomic_bool memgc_may_read_signal_actions __attribute__((visibility("hidden")));

/* The kernel's mask of those that must not be blocked. It would queue such a signal, and wake
 * another thread for it, whose epoll_wait() then fails with EINTR. Safe in a handler; changes
 * errno. */
uint64_t memgc_ignored_signals(void);

/* While on a spare stack, the registers with which the thread left its own. Walks begin there. */
extern THREAD_LOCAL const struct register_frame *memgc_spare_stack_origin
    __attribute__((visibility("hidden")));

/* False if STACK_ROOM_BYTES are not known to be free. */
__attribute__((always_inline)) static inline bool stack_has_room(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return range_covers(&memgc_unwind_own_stack, here - STACK_ROOM_BYTES, here) &&
           !atomic_load_explicit(&memgc_stacks_are_unguarded, memory_order_relaxed);
}

/* Calls `work` with that much room, on a spare stack if need be. Keeps errno, and is safe in a
 * signal handler. `work` must return. */
void memgc_call_with_room(void (*work)(void *context), void *context);

#endif
