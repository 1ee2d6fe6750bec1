/* The chain of callers through which most of a site's surviving bytes came. */
#ifndef TOOLS_ANALYSIS_VERDICTS_CALLERS_H
#define TOOLS_ANALYSIS_VERDICTS_CALLERS_H

#include "tools/analysis/groups.h"

enum { MOST_CALLERS = 3 };

/* Zeros are an empty one. */
struct caller_tally {
    struct tallied_stack *items;
    size_t count, capacity;
    struct map by_stack;
};

struct callers {
    frame_id frames[MOST_CALLERS]; /* the nearest first */
    size_t count;
};

void caller_tally_add(struct caller_tally *tally, group_id group, const struct block *block);
void caller_tally_free(struct caller_tally *tally);
/* There are none unless the analysis has kept the blocks' stacks. */
struct callers caller_tally_find(const struct caller_tally *tally, const struct stacks *stacks,
                                 group_id group);

#endif
