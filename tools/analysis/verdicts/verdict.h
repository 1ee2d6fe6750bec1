/* The one answer for a whole run: did its memory grow, what explains that, and what to do next.
 *
 * "None" is given only for what was looked at. Growth that no suspect explains, a heap that is not
 * sampled and a process that was not recorded each rule it out.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_VERDICT_H
#define TOOLS_ANALYSIS_VERDICTS_VERDICT_H

#include "tools/analysis/verdicts/leaks.h"

/* Less growth than this is none. */
enum { LEVEL_BYTES = 256 << 10 };
/* Less growth than this comes and goes in healthy programs. */
#define LEAST_GROWTH_BYTES (4.0 * 1024 * 1024)

/* Why there is too little data to tell. */
enum doubt {
    DOUBT_NONE,
    DOUBT_SHORT_RUN,     /* memory grew, in what may all be start-up */
    DOUBT_SETTLED,       /* memory grew, and then stopped */
    DOUBT_JOB,           /* see job.h */
    DOUBT_SITES,         /* the first finding says which site, and why */
    DOUBT_LIVE_BLOCKS,   /* they grew, and at no one site steadily */
    DOUBT_ENDED_PROCESS, /* memory grew in one that was no lasting part of the run */
    DOUBT_REPLACED,      /* some sites grew as others shrank */
    DOUBT_MEMORY_FILES,  /* they grew, outside the resident set */
    DOUBT_UNSEEN_HEAP,
    DOUBT_UNRECORDED,
    DOUBT_FEW_SAMPLES,
    DOUBT_FILTERS, /* they may be why no site explains the growth, or why samples are few */
};

enum next_step {
    NEXT_NOTHING,
    NEXT_READ_SNAPSHOT,
    NEXT_TAKE_SNAPSHOT,  /* the recording goes on */
    NEXT_SEARCH_PROCESS, /* the process does, and is no longer recorded */
    NEXT_RECORD_PATHS,
    NEXT_LIVE_CALLERS,
    NEXT_PEAK_CALLERS,
    NEXT_MAPPING_CALLERS,
    NEXT_ONE_PROCESS,
    NEXT_DROP_FILTERS,
    NEXT_RECORD_LONGER,
    NEXT_RAISE_RATE,
    NEXT_RAISE_MAX_SIZE,
    NEXT_RECORD_FROM_START,
    NEXT_RECORD_CHILDREN,
    NEXT_ASK_DOCTOR,
    NEXT_READ_WARNING,
    NEXT_OTHER_PROFILER,
    NEXT_LIST_THREADS,
    NEXT_LIST_MAPPINGS,
    NEXT_LIST_FILES,
    NEXT_LIST_PROCESSES,
    NEXT_WRITE_LESS,
};

struct verdict {
    enum leak_verdict kind;
    struct leak_findings heap, mappings;
    size_t mapping_suspects; /* those of `mappings`, or 0 if they may be a runtime's heap */
    const struct summary *summary;

    /* The rest of the growth is what no suspect explains. Its places add up to that. */
    struct rss_growth growth;
    double explained_bytes, unexplained_bytes;
    double read_bytes;     /* of the growth, in neither of those: pages of files that were read */
    double replaced_bytes; /* not of the growth: what sites gained while the whole stayed level */
    double rest[RSS_PLACES];
    enum rss_place rest_place; /* the largest */
    bool rest_matters;         /* it is more than sampling error and small change */
    bool freed_at_exit;        /* most of the first suspect in the heap was */
    bool names_mapping;        /* the first suspect is among the mappings */

    const char
        *unrecorded_program; /* if the process that grew the most went on as one; else NULL */

    enum doubt doubt;
    enum next_step next;
    uint64_t pid; /* of the process that the next step is about */
};

/* Once the analysis has read. `mappings` and `rss` may be NULL; the second must be finished. */
struct verdict verdict_reach(const struct analysis *analysis, const struct leaks *heap,
                             const struct leaks *mappings, const struct rss_account *rss);
void verdict_free(struct verdict *verdict);

static inline size_t verdict_suspects(const struct verdict *verdict)
{
    return verdict->heap.suspects + verdict->mapping_suspects;
}

/* The suspects of both kinds in the order in which to show them, and then the heap's other
 * findings. */
const struct leak_finding *verdict_finding(const struct verdict *verdict, size_t index,
                                           bool *is_mapping);

static inline double verdict_seconds(const struct verdict *verdict)
{
    return (double)(verdict->growth.to_us - verdict->growth.from_us) / 1e6;
}

static inline double verdict_bytes_per_second(const struct verdict *verdict)
{
    return verdict->growth.is_known ? verdict->growth.bytes / verdict_seconds(verdict) : 0;
}

#endif
