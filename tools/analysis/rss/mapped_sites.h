/* The program's own mappings by group: how much is reserved, how much of that is resident, and
 * whether they matter beside the rest of the process. */
#ifndef TOOLS_ANALYSIS_RSS_MAPPED_SITES_H
#define TOOLS_ANALYSIS_RSS_MAPPED_SITES_H

#include "tools/analysis/verdicts/leaks.h"

struct mapped_site {
    group_id group;
    /* At the end, in the processes that lasted until then. */
    struct weight reserved;
    double resident_bytes;
    double most_resident_bytes; /* at any reading of one process */
    double file_resident_bytes; /* now, in the file that is being read */
};

struct mapped_sites {
    struct groups groups;
    struct leaks *leaks;
    bool resident_is_known;

    struct analysis *follower; /* NULL if the view's own analysis is of mappings */
    struct mapped_site *by_group;
    size_t capacity;
    double most_resident_bytes, most_rss_bytes; /* in any one process */
};

/* Groups the mappings of what `analysis` reads as `like` groups its rows. `analysis_is_mapped` says
 * that its filter asks for mappings; otherwise a second analysis is run beside it. */
void mapped_sites_observe(struct mapped_sites *sites, struct analysis *analysis,
                          bool analysis_is_mapped, const struct groups *like);
void mapped_sites_free(struct mapped_sites *sites);

/* Once all is read: a new list, with the most resident first. */
struct mapped_site *mapped_sites_rank(struct mapped_sites *sites, size_t *count);

/* Whether they were a part of the resident set worth a look. */
bool mapped_sites_matter(const struct mapped_sites *sites);

#endif
