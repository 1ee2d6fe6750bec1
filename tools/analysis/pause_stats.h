/* The pauses of each kind: how long they were, and the longest few. Each of those is blamed on the
 * groups whose blocks were promoted since the pause before it. */
#ifndef TOOLS_ANALYSIS_PAUSE_STATS_H
#define TOOLS_ANALYSIS_PAUSE_STATS_H

#include "tools/analysis/groups.h"
#include "tools/analysis/histogram.h"

enum { SITES_PER_PAUSE = 3 };

struct long_pause {
    struct memgc_trace_pause pause;
    const struct sampled_thread *thread;
    double promoted_bytes;                /* by the collector's own count */
    double sampled_bytes;                 /* by the samples of all sites */
    struct ranked sites[SITES_PER_PAUSE]; /* those that promoted the most, largest first */
    size_t site_count;
};

struct pause_kind {
    struct histogram durations_ns; /* its weight is their count */
    double total_ns;
    struct long_pause *longest; /* longest first; the first is zero if there are none */
    size_t longest_count;
};

struct pause_stats {
    struct analysis *analysis;
    struct groups *groups;
    size_t limit; /* on the `longest` of each kind */
    struct pause_kind kinds[PAUSE_KINDS];
    struct interner causes;
    /* The promotions since the last pause, which belong to the next. */
    struct ranked *pending;
    size_t pending_count;
    size_t pending_capacity;
    struct map pending_index;
};

/* `limit` is at least 1. The figures are up to date after each event. */
void pause_stats_observe(struct pause_stats *pauses, struct analysis *analysis,
                         struct groups *groups, size_t limit);
void pause_stats_free(struct pause_stats *pauses);
/* `ns` as a share, at most 1, of the time for which the processes that had pauses ran. */
double pause_stats_share_of_run(const struct pause_stats *pauses, double ns);

#endif
