/* The command's side of base/nudge.h. */
#ifndef TOOLS_RECORDER_NUDGE_H
#define TOOLS_RECORDER_NUDGE_H

#include <sys/types.h>

/* Sends each libmemgc thread of the process to its slow path, at its next allocation or poll. It
 * stops nothing, and does nothing to a process that has no such thread or may not be written to. */
void nudge_mutators(pid_t pid);

#endif
