/* Leak suspects: the groups whose live bytes keep growing to the end of the run. */
#ifndef TOOLS_ANALYSIS_VERDICTS_LEAKS_H
#define TOOLS_ANALYSIS_VERDICTS_LEAKS_H

#include "tools/analysis/rss/trend.h"
#include "tools/analysis/verdicts/callers.h"
#include "tools/analysis/verdicts/growth.h"
#include "tools/analysis/verdicts/job.h"

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups);
void leaks_destroy(struct leaks *leaks);

/* What snapshots of root paths say of a group's live blocks. Of younger blocks they say nothing. */
struct searched {
    struct weight held;
    struct weight lost; /* certain leaks, whether or not they grew; there may be more */
};

struct leak_finding {
    group_id group;
    struct growth growth;
    struct searched searched;
    const char *holder;         /* NULL, unless a view sets it from root_paths_main_path() */
    double freed_at_exit_bytes; /* which count as survivors */
    bool can_be_searched;       /* a snapshot would show what holds its blocks */
    struct callers callers;     /* of a suspect */
    uint64_t *pids;             /* of the processes in which it grew, the most first */
    size_t pid_count;
};

static inline bool leak_finding_is_searched(const struct leak_finding *finding)
{
    return finding->searched.held.samples + finding->searched.lost.samples > 0;
}

enum leak_verdict { LEAKS_NONE, LEAKS_TOO_LITTLE_DATA, LEAKS_UNSEEN_GROWTH, LEAKS_SUSPECTED };

struct leak_findings {
    enum leak_verdict verdict; /* by the samples alone; verdict.h has that of the run */
    bool is_of_mappings;
    struct leak_finding
        *items; /* one for each group that grew: the most severe first, then by size */
    size_t count;
    size_t suspects;    /* how many are GROWTH_LEAK */
    double least_bytes; /* a smaller leak may be missed; 0 if every word was sampled */

    struct rss_growth resident; /* of the processes that were a lasting part of their run */
    struct weight suspected;    /* what the suspects gained in the same time */
    struct gains gains;         /* of the one of those processes that has the most */
    double warm_up_bytes;       /* that they never freed, and whose holders a snapshot would show */
    bool is_searched;           /* there is such a snapshot */
    uint64_t most_grown_pid;
    struct {
        double bytes;
        uint64_t pid;
    } brief; /* the most that the resident set of any other process grew */
};

/* Of the files that have ended. */
struct leak_findings leaks_find(const struct leaks *leaks);
void leak_findings_free(struct leak_findings *found);
/* A new, sorted list of the groups that have lost anything. */
struct ranked *leaks_rank_lost(const struct leaks *leaks, size_t *count);

#endif
