/* The process that the user started. To its parent it behaves as the program would. */
#ifndef TOOLS_RECORDER_SUPERVISOR_H
#define TOOLS_RECORDER_SUPERVISOR_H

#include "tools/recorder/job.h"

/* Runs the job, and ends this process as the program ended. Returns only if the program cannot be
 * started, with errno set and the file as it was. */
void supervise(struct job *job);

/* The same for a job with no command. It returns, with memgc's exit status, after the duration, a
 * signal or the program's end. It is not that program's parent, and passes nothing on to it. */
int supervise_attached(struct job *job);

#endif
