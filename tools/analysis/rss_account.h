/* Where the resident set went: at its largest, and at the last look. */
#ifndef TOOLS_ANALYSIS_RSS_ACCOUNT_H
#define TOOLS_ANALYSIS_RSS_ACCOUNT_H

#include "tools/analysis/analysis.h"

/* The others add up to RSS_TOTAL. RSS_REST is what is left over, and may be below zero. */
enum { RSS_LIVE, RSS_GARBAGE, RSS_FREE, RSS_MAPPED, RSS_OWN, RSS_REST, RSS_TOTAL, RSS_PARTS };

struct rss_breakdown {
    double bytes[RSS_PARTS];
};

struct rss_account {
    const struct analysis *analysis;
    bool seen; /* whether any trace tells of its resident set */
    bool free_is_known;
    bool has_snapshot;                        /* without one, garbage counts as live */
    struct rss_breakdown file_peak, file_end; /* of the file that is being read */
    struct rss_breakdown peak, end;           /* summed over the files that have ended */
};

void rss_account_observe(struct rss_account *rss, struct analysis *analysis);

#endif
