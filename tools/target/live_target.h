/* A target for a running process. That is stopped only for a fork, and the copy is what is read. */
#ifndef TOOLS_TARGET_LIVE_TARGET_H
#define TOOLS_TARGET_LIVE_TARGET_H

#include "tools/target/target.h"

/* All but the pid are addresses in the process. */
struct live_process {
    pid_t pid;
    uint64_t library;     /* any in memgc's library, inside which no thread may be stopped */
    uint64_t spare_stack; /* the top of a stack that the program never uses */
    uint64_t exit_gate;   /* a word on which an exiting thread waits, or 0; it is cleared */
};

/* Returns NULL and sets *target, or returns a new string that says why it could not. `modules` is
 * the process's list. It is brought up to date, and must outlive the target. */
char *live_target_open(const struct live_process *process, struct modules *modules,
                       struct target **target);

#endif
