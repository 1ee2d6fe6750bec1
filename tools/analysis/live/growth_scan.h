/* The report's leak findings, for a run that is being followed.
 *
 * They are known only at the end of a trace. So now and then a child process reads the run as a
 * report would, and its findings stand until those of the next. The follower never waits for it.
 */
#ifndef TOOLS_ANALYSIS_LIVE_GROWTH_SCAN_H
#define TOOLS_ANALYSIS_LIVE_GROWTH_SCAN_H

#include "tools/analysis/live/run_follower.h"

/* Starts as zeros. */
struct growth_scan {
    bool is_final; /* the run has ended, and the findings are of all of it */

    struct site_growth *sites;
    size_t site_count;
    pid_t child; /* 0 between scans */
    int findings;
    bool began_after_end;
    uint64_t began_ns, due_ns;
};

/* Takes the findings of a scan that has ended, or begins one that is due. It is of the pinned
 * trace, if there is one. */
void growth_scan_update(struct growth_scan *scan, const struct run_follower *run, bool has_ended);
/* Ends any scan, and leaves zeros. */
void growth_scan_clear(struct growth_scan *scan);

/* Fills in COLUMN_GROWTH of a table of sites, and sorts it again. */
void growth_scan_apply(const struct growth_scan *scan, struct frame_table *table);

#endif
