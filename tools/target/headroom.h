/* How much more a process may take before it meets a limit: one of its cgroups' or their
 * ancestors', in either version, one of its own, or one of the machine's. */
#ifndef TOOLS_TARGET_HEADROOM_H
#define TOOLS_TARGET_HEADROOM_H

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* The least that any limit leaves, or UINT64_MAX if there is none. */
struct margin {
    uint64_t left;
    char limit[PATH_MAX]; /* its name, for the user */
};

struct headroom {
    struct margin memory; /* bytes */
    /* Bytes, under only those limits that this process is under as well. */
    struct margin common_memory;
    struct margin commit; /* bytes that may be promised, under strict overcommit */
    struct margin tasks;
};

/* `root` goes before each path in /proc and /sys, and is "" for this machine. */
void headroom_read(struct headroom *room, const char *root, pid_t pid);

#endif
