/* The pointers that a running process has given to the kernel, and may have no other copy of. */
#ifndef TOOLS_TARGET_KERNEL_POINTERS_H
#define TOOLS_TARGET_KERNEL_POINTERS_H

#include "tools/target/forked_copy.h"
#include "tools/target/target.h"

/* Adds to the target those that procfs shows: the data of epoll events and the values of timers. */
void kernel_pointers_read(struct target *target, pid_t program);

/* Whether any module could have given a thread a stack for signals. This reads their files. */
bool kernel_pointers_may_have_signal_stacks(const struct modules *modules);
/* Adds those stacks, which each thread has to be asked for. */
void kernel_pointers_ask_threads(struct target *target, struct forked_copy *copy,
                                 const struct stopped_threads *threads);

#endif
