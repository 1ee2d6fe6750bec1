/* What keeps each group's blocks alive, by the last whole snapshot of each heap of each file. */
#ifndef TOOLS_ANALYSIS_ROOT_PATHS_H
#define TOOLS_ANALYSIS_ROOT_PATHS_H

#include "tools/analysis/groups.h"

/* The blocks of one group that are reached by equal paths. */
struct holding {
    group_id group;
    uint32_t path_number; /* in the order of first sight, to break ties */
    const char *path;
    struct weight weight;
};

struct snapshot {
    struct holding *holdings;
    size_t count, capacity;
    struct map index;
    struct interner paths;
    struct weight garbage; /* what it was the first to find unreachable */
};

struct root_paths {
    struct snapshot all; /* of the files that have ended, merged */
    size_t heap_count;
    uint64_t time_us; /* of the last snapshot */
    uint64_t end_us;  /* of its file */
    /* Set by root_paths_rank(). */
    struct weight total;
    struct ranked *sites;
    size_t site_count;
    size_t *first; /* by group: where its holdings begin */

    struct groups *groups;
    struct snapshot open;
    struct snapshot *latest; /* for each heap of the present file */
    size_t latest_capacity;
    struct map heaps;
};

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups);
/* Call it once, after the last file has ended. */
void root_paths_rank(struct root_paths *paths);
/* The holdings of a group that is in `sites`, largest first. */
const struct holding *root_paths_of(const struct root_paths *paths, group_id group, size_t *count);
void root_paths_free(struct root_paths *paths);

#endif
