/* The true bounds of threads' stacks and TLS. Stale words below a stack pointer would hide leaks.
 */
#ifndef TOOLS_TARGET_THREAD_BOUNDS_H
#define TOOLS_TARGET_THREAD_BOUNDS_H

#include "tools/target/frozen.h"

#include <sys/user.h>

enum { THREAD_REGISTERS = 16, THREAD_SCRATCH_WORDS = 512 };

struct heap_thread {
    pid_t id;
    bool is_main;
    char name[16];
    struct user_regs_struct state;
    uint64_t stack_pointer, thread_pointer;
    uint64_t registers[THREAD_REGISTERS];
    size_t register_count;
    /* Values that are seldom the only pointer to a block, such as those of the vector registers. */
    uint64_t scratch[THREAD_SCRATCH_WORDS];
    size_t scratch_count;
    uint64_t exit_function; /* its address, if the thread is inside it; else 0 */

    /* Set by thread_find_bounds(). Each may be empty. */
    struct span stack, unused_stack, tls;
};

void thread_find_bounds(struct heap_thread *thread, struct frozen *frozen);

/* Adds the stacks within `span` that libc has kept from threads that have ended. `model` is any
 * thread whose bounds are known. */
void threads_find_old_stacks(struct frozen *frozen, const struct heap_thread *model,
                             struct span span, struct spans *stacks);

#endif
