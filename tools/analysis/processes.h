/* Which process lived when: several traces on one clock.
 *
 * The analysis reads files one after another, each in its own time. What depends on all of them at
 * once is found beforehand by merged_scan.h.
 */
#ifndef TOOLS_ANALYSIS_PROCESSES_H
#define TOOLS_ANALYSIS_PROCESSES_H

#include "tools/analysis/filter.h"
#include "tools/analysis/peak.h"

/* One image of one process, which is what a trace holds. */
struct process {
    uint64_t pid;
    const char *program; /* set once the analysis has begun its file */

    /* The rest is zero unless a merged scan has read it. */
    bool is_scanned;
    uint64_t start_us;  /* since the epoch */
    uint64_t window_us; /* since its start, as is the next */
    uint64_t end_us;
    uint64_t run; /* FACT_RUN, or 0 */
    bool is_whole;
    bool is_being_recorded;

    uint64_t since_run_us; /* from the start of its run to its own */
    /* Where its window begins on the one clock. That clock starts with the earliest window, and
     * leaves out most of any long time in which no process was recorded. */
    uint64_t offset_us;
    uint64_t clock_end_us; /* where the last of all the processes ends on it */
    bool ended_early;      /* it exited, or ran another program, before its run ended */

    /* Whether the instants of the peak are those of several processes together. Each is a count of
     * the file's events, and is 0 if the process did not live then. */
    bool peak_is_given;
    uint64_t peak_events[PEAK_HALVES];
    uint64_t peak_us; /* on the one clock, and the same for all */
};

static inline bool process_passes(const struct process *process, const struct filter *filter)
{
    return filter_admits_process(filter, process->pid) &&
           !(filter->only_running && process->ended_early);
}

/* Whether one that lived so long, and ended with so much of its run left, ended before the run. */
bool process_ended_early(uint64_t life_us, uint64_t left_us, uint64_t run_us);

/* For merged_scan.c: sets the places and `ended_early` from the times. The list is by `start_us`.
 */
void processes_place(struct process **list, size_t count);

#endif
