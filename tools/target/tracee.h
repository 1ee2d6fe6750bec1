/* A command that is held still at the two moments at which a tracer needs it: when its libraries
 * are loaded and none of its own code has run, to find the probes, and when it has finished but its
 * memory is still mapped, to name the frames of stacks. In between it runs freely.
 */
#ifndef TOOLS_TARGET_TRACEE_H
#define TOOLS_TARGET_TRACEE_H

#include <stdbool.h>
#include <sys/types.h>

struct tracee {
    pid_t pid;
    bool is_held;
    bool ended;
    int wait_status; /* once it has ended */
};

/* Forks the command. The child first calls `prepare`, unless that is NULL. If it cannot be run, the
 * child says why and exits as a shell's would. SIGCHLD is blocked from now on, so call this before
 * starting threads. */
void tracee_start(struct tracee *tracee, char **command, bool (*prepare)(const char *command));

enum tracee_stop { TRACEE_RUNNING, TRACEE_AT_ENTRY, TRACEE_AT_EXIT };

/* Runs to the entry point of the next program that the process executes, to its exit, or for about
 * `timeout_ms`, after which it is left running. */
enum tracee_stop tracee_run(struct tracee *tracee, int timeout_ms);

/* Lets the process end, and returns the exit status that a shell would give. */
int tracee_finish(struct tracee *tracee);

#endif
