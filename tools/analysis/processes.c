/* Sorts scanned processes into runs, and gives each its place on the clock. */
#include "tools/analysis/processes.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Traces that name no run are of one if they are no further apart than exec leaves them. */
enum { LONGEST_GAP_US = 1000000 };

/* A tree takes a while to shut down, and what ends in that time ends with the run. */
enum { SHUTDOWN_SHARE = 20, SHORTEST_SHUTDOWN_US = 20000, LONGEST_SHUTDOWN_US = 2000000 };

struct run_times {
    uint64_t start_us;
    uint64_t end_us;
};

static uint64_t end_of(const struct process *process)
{
    return process->start_us + process->end_us;
}

static uint64_t window_of(const struct process *process)
{
    return process->start_us + process->window_us;
}

/* Gives each process the index of its run. */
static void find_runs(struct process **list, size_t count, struct run_times *runs, size_t *run_of)
{
    struct map by_name = {0};
    size_t run_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct process *process = list[i];
        uint32_t number = map_get(&by_name, process->run);
        if (!number ||
            (!process->run && process->start_us > runs[number - 1].end_us + LONGEST_GAP_US)) {
            runs[run_count++].start_us = process->start_us;
            number = run_count;
            map_set(&by_name, process->run, number);
        }
        run_of[i] = number - 1;
        runs[run_of[i]].end_us = MAX(runs[run_of[i]].end_us, end_of(process));
    }
    map_free(&by_name);
}

bool process_ended_early(uint64_t life_us, uint64_t left_us, uint64_t run_us)
{
    uint64_t shutdown_us =
        MIN(MAX(run_us / SHUTDOWN_SHARE, SHORTEST_SHUTDOWN_US), LONGEST_SHUTDOWN_US);
    return left_us > MIN(shutdown_us, life_us);
}

static bool ended_before(const struct process *process, const struct run_times *run)
{
    return process_ended_early(process->end_us, run->end_us - end_of(process),
                               run->end_us - run->start_us);
}

static void find_endings(struct process **list, size_t count)
{
    struct run_times *runs = must_alloc(count, sizeof *runs);
    size_t *run_of = must_alloc(count, sizeof *run_of);
    find_runs(list, count, runs, run_of);

    struct map next_by_pid = {0};
    for (size_t i = count; i-- > 0;) {
        struct process *process = list[i];
        uint32_t next = map_get(&next_by_pid, process->pid);
        bool replaced = next && run_of[next - 1] == run_of[i] &&
                        list[next - 1]->start_us > process->start_us && process->run;
        map_set(&next_by_pid, process->pid, i + 1);
        process->since_run_us = process->start_us - runs[run_of[i]].start_us;
        /* A trace with no end mark does not say when its process ended. */
        process->ended_early =
            replaced || (process->is_whole && ended_before(process, &runs[run_of[i]]));
    }
    map_free(&next_by_pid);
    free(run_of);
    free(runs);
}

static int compare_windows(const void *left, const void *right)
{
    uint64_t a = window_of(*(struct process *const *)left);
    uint64_t b = window_of(*(struct process *const *)right);
    return COMPARE(a, b);
}

static void find_offsets(struct process **list, size_t count)
{
    struct process **sorted = must_alloc(count, sizeof(struct process *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = list[i];
    SORT(sorted, count, compare_windows);

    uint64_t origin_us = window_of(sorted[0]), covered_us = origin_us;
    for (size_t i = 0; i < count; i++) {
        uint64_t window_us = window_of(sorted[i]);
        if (window_us > covered_us && window_us - covered_us > LONGEST_GAP_US)
            origin_us += window_us - covered_us - LONGEST_GAP_US;
        sorted[i]->offset_us = window_us - origin_us;
        covered_us = MAX(covered_us, end_of(sorted[i]));
    }
    for (size_t i = 0; i < count; i++)
        list[i]->clock_end_us = covered_us - origin_us;
    free(sorted);
}

void processes_place(struct process **list, size_t count)
{
    if (count == 0)
        return;
    find_endings(list, count);
    find_offsets(list, count);
}
