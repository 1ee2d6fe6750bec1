/* A command that is held still at the two moments at which bpftrace needs it: when its libraries
 * are loaded and none of its own code has run, to find the probes, and when it has finished but its
 * memory is still mapped, to name the frames of stacks. In between it runs freely.
 */
#ifndef TOOLS_COMMANDS_BPFTRACE_TRACEE_H
#define TOOLS_COMMANDS_BPFTRACE_TRACEE_H

#include <stdbool.h>
#include <sys/types.h>

struct tracee {
    pid_t pid;
    bool ended;
    int wait_status; /* once it has ended */
};

/* Forks the command. If it cannot be run, the child says why and exits as a shell's would. */
void tracee_start(struct tracee *tracee, char **command);

/* Runs to the entry point of the next program that the process executes. Returns false if it
 * finishes first. */
bool tracee_run_to_entry(struct tracee *tracee);

void tracee_run_to_exit(struct tracee *tracee);

/* Lets the process end, and returns the exit status that a shell would give. */
int tracee_finish(struct tracee *tracee);

#endif
