/* Stops a thread of another process at a safe point, where it can call malloc() and the loader.
 *
 * It must not be inside libc, the loader, an allocator or memgc's library, whose locks it might
 * hold, unless it is only waiting there. That goes for its whole stack: a signal handler or a
 * callback may have any of those below it. And it must be on its own stack, with room to spare.
 */
#ifndef TOOLS_TARGET_SAFE_POINT_H
#define TOOLS_TARGET_SAFE_POINT_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"

/* Stops one thread after another for an instant, and keeps the first that is at a safe point.
 * Returns 0 or -errno. -EAGAIN says that none was within `timeout_ns`, or within a second in which
 * all were asleep. *hazard then says where one was, in words that follow "its threads stayed". */
int safe_point_search(struct modules *modules, uint64_t timeout_ns, struct stopped_thread *thread,
                      const char **hazard);

static inline int safe_point_stop(struct modules *modules, uint64_t timeout_ns,
                                  struct stopped_thread *thread)
{
    return safe_point_search(modules, timeout_ns, thread, &(const char *){NULL});
}

/* Whether a stopped thread is on the stack that it started with, and has room there for a call. */
bool thread_has_stack_room(const struct modules *modules, const struct stopped_thread *thread);

#endif
