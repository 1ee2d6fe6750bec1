/* The recorder's main thread: it admits processes, and sees them end. It never encodes, so a
 * process that is joining does not wait for another's trace. */
#ifndef TOOLS_RECORDER_RECORDER_H
#define TOOLS_RECORDER_RECORDER_H

#include "tools/recorder/job.h"

/* Returns when no process is left to record. Every signal is blocked.
 *
 * `control` is a socket to the supervisor, which writes the program's wait status on it, as an int.
 * It gets a byte back once the traces of all processes that have ended are whole. An attached job
 * ends as soon as `control` is readable or closed. */
void recorder_run(struct job *job, int listener, int control);

/* For the supervisor of an attached job: says on `control` that a process has not been attached to.
 * That does not end the job. The recorder counts it, unless it has joined by itself. */
void recorder_tell_of_unrecorded(int control, pid_t pid, const char *program, const char *reason);

#endif
