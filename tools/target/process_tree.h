/* Which process is whose child, at about one moment. */
#ifndef TOOLS_TARGET_PROCESS_TREE_H
#define TOOLS_TARGET_PROCESS_TREE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct listed_process {
    pid_t pid, parent;
    uint64_t start_ns; /* by CLOCK_BOOTTIME, rounded down to a tick */
};

struct process_list {
    struct listed_process *items; /* the caller frees them */
    size_t count, capacity;
};

/* The processes below `root` that have not ended, each after its parent. The calling process and
 * those below it are left out. */
struct process_list process_tree_below(pid_t root);

#endif
