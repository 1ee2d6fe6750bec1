/* Whether a process's seccomp filters allow the system calls that memgc would make in it. */
#ifndef TOOLS_TARGET_SECCOMP_H
#define TOOLS_TARGET_SECCOMP_H

#include <stdbool.h>
#include <sys/types.h>

enum seccomp_verdict { FILTERS_ALLOW, FILTERS_FORBID, FILTERS_UNREADABLE };

/* Stops a thread for an instant if it has filters. Sets *call to the name of a forbidden one. */
enum seccomp_verdict seccomp_check(pid_t pid, bool samples_cpu, const char **call);

/* Whether memgc could tell what a thread's filters allow. It stops nothing. */
bool seccomp_is_knowable(pid_t thread);

/* For a thread that the caller has stopped. */
bool seccomp_allows_ppoll(pid_t thread);

/* Whether a thread has the same filters as this process, which may be none. */
bool seccomp_has_our_filters(pid_t thread);

#endif
