/* Sees a process end, and finds out how, although it is not our child. */
#ifndef TOOLS_TARGET_EXITS_H
#define TOOLS_TARGET_EXITS_H

#include <stdbool.h>
#include <sys/types.h>

/* In the place of a status as wait() gives it. */
enum { EXIT_STATUS_UNKNOWN = -1 };

/* Returns a descriptor that is readable once the process has ended, or -1. */
int exits_watch(pid_t pid);

/* `watch` may be -1. If the process has ended, sets *status and returns true. */
bool exits_check(pid_t pid, int watch, int *status);

#endif
