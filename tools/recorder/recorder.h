/* The recorder's main thread: it admits processes, and sees them end. */
#ifndef TOOLS_RECORDER_RECORDER_H
#define TOOLS_RECORDER_RECORDER_H

#include "tools/recorder/job.h"

/* Returns when no process is left to record. Every signal is blocked.
 *
 * The supervisor writes a byte on `line` when the program has ended. It gets one back once the
 * traces of all processes that have ended are whole. */
void recorder_run(struct job *job, int listener, int line);

#endif
