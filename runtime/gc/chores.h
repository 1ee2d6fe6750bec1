/* What a major collection does besides tracing objects, cut into slices as the tracing is.
 *
 * The chores are done in order, and each step of one is taken only while nothing is grey. So from
 * CHORE_CLEAR_WEAKS until CHORE_REVIVE, and again after it, the marks say exactly what is alive:
 * the program may run, but it can reach no unmarked object, and what it makes is born marked.
 */
#ifndef RUNTIME_GC_CHORES_H
#define RUNTIME_GC_CHORES_H

#include <stdbool.h>
#include <stddef.h>

struct memgc_heap;
struct mutator;

enum chore {
    CHORE_NONE,
    CHORE_SHADE_HANDLES,
    CHORE_SHADE_SLEEPING_SCANNERS,
    CHORE_INDEX_EPHEMERONS,
    CHORE_CLEAR_WEAKS,
    CHORE_COUNT_REACHABLE,
    CHORE_CHOOSE_FINALIZERS,
    CHORE_REVIVE,
    CHORE_DROP_WEAKS,
    CHORE_SWEEP_WATCHES,
    CHORE_END
};

/* One step of a chore may deal with `left` entries of its list. */
struct quota {
    size_t left;
};

/* Counts an entry, or returns false if the step must end before it. */
static inline bool quota_take(struct quota *quota)
{
    if (quota->left == 0)
        return false;
    quota->left--;
    return true;
}

/* When marking begins. Shades the roots that can change with no barrier. */
void chores_begin(struct memgc_heap *heap);

/* While nothing is grey, takes a step that costs about `budget_words`, and returns the cost.
 * Marking is over when that leaves the heap's chore at CHORE_NONE. */
size_t chores_advance(struct mutator *leader, size_t budget_words);

#endif
