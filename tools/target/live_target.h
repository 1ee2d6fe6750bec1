/* A target for a running process. snapshot_way.h has the ways in which that is kept still. */
#ifndef TOOLS_TARGET_LIVE_TARGET_H
#define TOOLS_TARGET_LIVE_TARGET_H

#include "tools/target/target.h"

/* The numbers after the pid are addresses in the process. */
struct live_process {
    pid_t pid;
    uint64_t library;   /* any in memgc's library, inside which no thread may be stopped; or 0 */
    uint64_t exit_gate; /* a word on which an exiting thread waits, or 0; it is cleared */
    bool through_file;  /* the user has accepted the long stop for a core on disk */
};

/* Returns NULL and sets *target, or returns a new string that says why it could not. `modules` is
 * the process's list. It is brought up to date, and must outlive the target. From then on, the
 * caller cannot allocate so much that the process would meet a limit which the two share. */
char *live_target_open(const struct live_process *process, struct modules *modules,
                       struct target **target);

#endif
