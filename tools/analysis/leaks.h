/* Leak suspects: the groups whose live bytes keep growing to the end of the run. */
#ifndef TOOLS_ANALYSIS_LEAKS_H
#define TOOLS_ANALYSIS_LEAKS_H

#include "tools/analysis/groups.h"

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups);
void leaks_destroy(struct leaks *leaks);

/* A new list of the suspects and their growth, largest first. */
struct ranked *leaks_rank(const struct leaks *leaks, size_t *count);
double leaks_bytes_per_second(const struct leaks *leaks, group_id suspect);

#endif
