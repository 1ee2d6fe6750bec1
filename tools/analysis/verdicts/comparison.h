/* What grew and what shrank between two runs, and whether by more than sampling explains.
 * One analysis reads the old run's files and then the new one's, so that they share groups. */
#ifndef TOOLS_ANALYSIS_VERDICTS_COMPARISON_H
#define TOOLS_ANALYSIS_VERDICTS_COMPARISON_H

#include "tools/analysis/groups.h"

struct change {
    group_id group;
    struct weight old, new;
    double growth;    /* in whole bytes or ns */
    double noise;     /* half the width of the 95% interval of the growth, had nothing changed */
    bool significant; /* beyond the noise, either way */
};

struct side {
    size_t last_file; /* counting from 1, over both sides */
    double samples;   /* of allocations or of CPU time, that pass the filters */
    double rate;      /* the lowest of its files */
    double sample_bytes;
    bool has_window;
};

/* Set `groups`, `measure` and each side's `last_file`, and zero the rest. Free `changes` after. */
struct comparison {
    struct groups *groups;
    enum measure measure;
    struct side old, new;
    bool complete; /* the last file has ended, and what follows is set */
    struct change total;
    struct change *changes; /* of the groups that changed: significant first, then by size */
    size_t count, capacity;
};

void comparison_observe(struct comparison *diff, struct analysis *analysis);
/* For one whose changes were found without observing: puts them in order, and completes it. */
void comparison_sort(struct comparison *diff);
/* Whether anything was measured. A side with no CPU samples was most likely recorded without. */
bool comparison_has_samples(const struct comparison *diff);
/* Whether it grew beyond the noise, and by more than `amount` plus `share` of what it was. */
bool change_exceeds(const struct change *change, double amount, double share);

#endif
