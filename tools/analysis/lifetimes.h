/* How long each group's blocks live, weighed by bytes. The figures hold once a file has ended. */
#ifndef TOOLS_ANALYSIS_LIFETIMES_H
#define TOOLS_ANALYSIS_LIFETIMES_H

#include "tools/analysis/groups.h"

struct lifetimes *lifetimes_observe(struct analysis *analysis, struct groups *groups);
void lifetimes_destroy(struct lifetimes *lifetimes);

/* The time within which this share of the bytes died; INFINITY if too many outlived the trace. */
double lifetimes_percentile_ns(const struct lifetimes *lifetimes, group_id id, double share);
/* The share that died in the minor heap or, if born elsewhere, within a millisecond. */
double lifetimes_short_share(const struct lifetimes *lifetimes, group_id id);

#endif
