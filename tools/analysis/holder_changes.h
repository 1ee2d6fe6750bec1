/* Which holders grew and which shrank between two snapshots. Holders match by their paths. */
#ifndef TOOLS_ANALYSIS_HOLDER_CHANGES_H
#define TOOLS_ANALYSIS_HOLDER_CHANGES_H

#include "tools/analysis/heap_contents.h"
#include "tools/analysis/verdicts/comparison.h"

/* Sets the comparison's `total`, which is of the whole heap, and its changes. Their groups are ids
 * in `both`, an empty tree that gets the holders of both sides, and one each for what is lost and
 * not reached. With `only_deepest`, a holder is left out if one child has nearly all its change. */
void holders_compare(struct comparison *comparison, struct holders *both,
                     const struct heap_contents *old, const struct heap_contents *new,
                     bool only_deepest);

/* The change in the total, if the growth of the memory that was not searched is all live. */
struct change holders_change_at_most(const struct heap_contents *old,
                                     const struct heap_contents *new);

#endif
