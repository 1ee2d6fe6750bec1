/* The steps of marking besides tracing objects. Each goes through a list, over as many slices as it
 * needs.
 *
 * The steps are done in order, and advance only while nothing is grey. So from
 * MARK_STEP_CLEAR_WEAKS until MARK_STEP_REVIVE, and again after it, the marks say exactly what is
 * alive: the program may run, but it can reach no unmarked object, and what it makes is born
 * marked.
 */
#ifndef RUNTIME_GC_MARK_STEPS_H
#define RUNTIME_GC_MARK_STEPS_H

#include <stdbool.h>
#include <stddef.h>

struct memgc_heap;
struct mutator;

enum mark_step {
    MARK_STEP_NONE,
    MARK_STEP_SHADE_HANDLES,
    MARK_STEP_SHADE_SLEEPING_SCANNERS,
    MARK_STEP_INDEX_EPHEMERONS,
    MARK_STEP_CLEAR_WEAKS,
    MARK_STEP_COUNT_REACHABLE,
    MARK_STEP_CHOOSE_FINALIZERS,
    MARK_STEP_REVIVE,
    MARK_STEP_DROP_WEAKS,
    MARK_STEP_SWEEP_WATCHES,
    MARK_STEP_END
};

/* How many more entries of its list a mark step may deal with in this slice. */
struct quota {
    size_t left;
};

/* Counts an entry, or returns false if the quota is used up. */
static inline bool quota_take(struct quota *quota)
{
    if (quota->left == 0)
        return false;
    quota->left--;
    return true;
}

/* When marking begins. Shades the roots that can change with no barrier. */
void mark_steps_begin(struct memgc_heap *heap);

/* While nothing is grey, advances the steps until that has cost about `budget_words`, and returns
 * the cost. Marking is over when that leaves the heap's `mark_step` at MARK_STEP_NONE. */
size_t mark_steps_advance(struct mutator *leader, size_t budget_words);

#endif
