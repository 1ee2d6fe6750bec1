/* Unwinds the stack of a stopped thread of another process. */
#ifndef TOOLS_TARGET_BACKTRACE_H
#define TOOLS_TARGET_BACKTRACE_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"

enum { BACKTRACE_MOST_FRAMES = 512 };

struct backtrace {
    /* An address in each frame's code, the innermost first. A frame that a signal has interrupted
     * follows one with the address 0. */
    uint64_t frames[BACKTRACE_MOST_FRAMES];
    size_t count;
};

void thread_backtrace(const struct stopped_thread *thread, struct modules *modules,
                      struct backtrace *out);

#endif
