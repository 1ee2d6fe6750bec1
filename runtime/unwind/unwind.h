/* Captures the calling thread's call stack from .eh_frame, and where code has none, from its frame
 * pointers.
 *
 * Both functions take no lock, allocate nothing, keep errno, need no set-up and are safe in a
 * signal handler. They cross signal frames, and read no stack memory that might fault.
 *
 * Each fills `frames` with return addresses, innermost first, and returns how many there are: at
 * least one, unless `capacity` is 0. An interrupted instruction is stored as its address plus one,
 * so every entry, less one, lies in the instruction that its frame was executing.
 *
 * *cut says whether outer frames are missing: `frames` was full, or the walk met code that has
 * neither.
 *
 * The names have the public prefix only because static libraries cannot hide them.
 */
#ifndef RUNTIME_UNWIND_UNWIND_H
#define RUNTIME_UNWIND_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts at the innermost return address that equals `caller`, which a function gets from
 * __builtin_return_address(0). If there is none, the result is `caller` alone, and is cut. */
size_t memgc_unwind_from_caller(const void *caller, uintptr_t *frames, size_t capacity, bool *cut);

/* Starts at the instruction that a signal interrupted. `ucontext` is the third argument of an
 * SA_SIGINFO handler that is running on this thread. */
size_t memgc_unwind_from_signal(const void *ucontext, uintptr_t *frames, size_t capacity,
                                bool *cut);

/* False only if the whole stack can be walked, and no signal has interrupted any of it. */
bool memgc_unwind_may_be_in_handler(void);

/* Either of the above: from the signal if `ucontext` is set, and else from `caller`. It also stores
 * each frame's stack pointer, so that a frame's variables lie between its own and the next. */
size_t memgc_unwind_with_stack_pointers(const void *ucontext, const void *caller, uintptr_t *frames,
                                        uintptr_t *stack_pointers, size_t capacity, bool *cut);

#endif
