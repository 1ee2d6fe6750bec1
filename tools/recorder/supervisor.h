/* Stands in for the program before whoever started `memgc record`. */
#ifndef TOOLS_RECORDER_SUPERVISOR_H
#define TOOLS_RECORDER_SUPERVISOR_H

#include "tools/recorder/job.h"

/* Runs the job, and ends this process as the program ended. Returns only if the program cannot be
 * started, with errno set and the file as it was. */
void supervise(struct job *job);

#endif
