/* The stack of a stopped thread of another process. */
#ifndef TOOLS_TARGET_THREAD_STACK_H
#define TOOLS_TARGET_THREAD_STACK_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"

/* Whether the thread is on the stack that it started with, and has `bytes` to spare there. */
bool thread_stack_has(const struct modules *modules, const struct stopped_thread *thread,
                      uint64_t bytes);

/* The first thread's stack grows on demand, but not for proc_write(). This has it reach down to
 * `address`, and leaves other stacks alone. */
void thread_stack_extend(pid_t id, uint64_t address);

#endif
