#include "tools/target/process_tree.h"

#include "base/clock.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_process(pid_t pid, struct listed_process *process)
{
    char *text = proc_text(pid, "stat"), state = 0;
    const char *after_name = text ? strrchr(text, ')') : NULL;
    uint64_t ticks = 0;
    bool is_read =
        after_name &&
        sscanf(
            after_name,
            ") %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64,
            &state, &process->parent, &ticks) == 3;
    free(text);
    process->pid = pid;
    process->start_ns = ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    /* The state is that of the first thread, which may end before the others. */
    return is_read && (state != 'Z' || proc_living_thread(pid));
}

struct process_list process_tree_below(pid_t root)
{
    pid_t *pids;
    size_t count = proc_descendants(root, &pids);
    struct process_list list = {0};
    struct map ours = {0};
    for (size_t i = 0; i < count; i++) {
        struct listed_process process;
        if (!read_process(pids[i], &process))
            continue;
        if (process.pid == getpid() || map_get(&ours, (uint64_t)process.parent))
            map_set(&ours, (uint64_t)process.pid, 1);
        else
            APPEND(list.items, list.count, list.capacity, process);
    }
    map_free(&ours);
    free(pids);
    return list;
}
