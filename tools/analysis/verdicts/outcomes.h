/* What leaks.c has found in each process, and the sum of that over a run. Processes that were a
 * lasting part of their run are added up, and the rest are a lesser finding. */
#ifndef TOOLS_ANALYSIS_VERDICTS_OUTCOMES_H
#define TOOLS_ANALYSIS_VERDICTS_OUTCOMES_H

#include "tools/analysis/verdicts/leaks.h"

/* A steady leak of this many samples is nearly always found. */
enum { ENOUGH_SAMPLES = 30 };

/* What became of one group in one file. */
struct outcome {
    size_t file;
    group_id group;
    struct growth growth;
    struct survivors survivors;
    double freed_at_exit_bytes;
};

struct judged_file {
    uint64_t pid;
    uint64_t run_start_us, start_us, end_us; /* since the epoch */
    bool ended_early;
    bool is_picked; /* by the user, so it is judged however short it was */
    bool is_attached;
    bool allocated;
    bool can_be_searched;
    struct rss_growth resident;
    double working_seconds; /* within the time of that */
    struct gains gains;
    double warm_up_bytes; /* born in it, and never freed */
};

struct outcomes {
    struct outcome *outcomes; /* in the order of the files */
    size_t outcome_count, outcome_capacity;
    struct judged_file *files;
    size_t file_count, file_capacity;

    /* These are over all files. */
    struct caller_tally callers;
    struct searched *searched; /* by group */
    size_t searched_capacity;
    double samples;
    double least_bytes;
};

struct leak_findings outcomes_add_up(const struct outcomes *all, const struct groups *groups);

#endif
