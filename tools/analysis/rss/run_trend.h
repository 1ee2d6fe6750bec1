/* How the processes of a run grew together.
 *
 * Each one's resident set may stay level while their sum rises: if processes pile up, or if workers
 * copy the pages that they shared. Only anonymous memory counts here.
 */
#ifndef TOOLS_ANALYSIS_RSS_RUN_TREND_H
#define TOOLS_ANALYSIS_RSS_RUN_TREND_H

#include "tools/analysis/rss/footprint.h"

/* The first of so many parts of a run is allowed for warm-up. */
enum { WARM_UP_PARTS = 4 };

/* Set `end_us`, and zero the rest. */
struct run_trend {
    uint64_t end_us; /* on the one clock */
    /* The floors of the first and the last third after the warm-up, and the last reading. */
    struct run_level {
        bool is_known;
        double bytes, processes;
    } early, late, last;
    /* The bytes at two thirds of the run, and at seven eighths: before any exit, as a rule. */
    double two_thirds_bytes, seven_eighths_bytes;
    /* What the processes map and others are charged for, since the pages of all were counted. */
    bool has_shared;
    double first_shared_bytes, last_shared_bytes;
};

/* Takes the sum of the shares that stood between these times. The calls are in order of time. */
void run_trend_add(struct run_trend *trend, const struct footprint *sum, uint64_t from_us,
                   uint64_t to_us);

struct run_growth {
    double bytes;
    double processes;    /* how many more there are, or 0 if that may be chance */
    double copied_bytes; /* no longer shared */
    bool has_settled;    /* little came late, as when workers were slow to start */
};

struct run_growth run_trend_growth(const struct run_trend *trend);

#endif
