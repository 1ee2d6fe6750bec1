/* The pace of major collections: when one begins, and how much of it each pause does.
 *
 * The old space may grow to the live data plus the headroom. A collection begins when most of the
 * headroom is used, and owes work for each new old word. One also begins after much allocation of
 * any kind, since old objects may die while nothing is promoted. Pacing counts words and never
 * reads a clock, so a run with one thread can be repeated exactly.
 */
#ifndef RUNTIME_GC_PACE_H
#define RUNTIME_GC_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memgc_heap;

/* Only pauses change this. */
struct pace {
    size_t live_words; /* as the last marking found, with outside memory */
    size_t trigger_words;
    size_t target_words;
    size_t spare_words; /* the old space is likely to need this much before the next sweep */
    size_t debt_words;
    size_t marking_words;  /* the cost so far of the marking that is under way */
    unsigned quiet_cycles; /* markings in a row that found about as much alive as the one before */
    uint64_t planned_at_words; /* the total allocation at the end of the last marking */
};

/* Plans the next collection, at the end of a marking that found this much alive. */
void pace_plan(struct memgc_heap *heap, size_t live_words);

/* Why a collection should begin now, or NULL. */
const char *pace_cause(const struct memgc_heap *heap);

/* The work for this pause's slice, which may be the first of a collection. */
size_t pace_slice_budget(struct memgc_heap *heap, bool forced);
void pace_count_work(struct pace *pace, size_t cost_words, bool marking);

/* How much a worker can promote before the next pause for that pause to stay short. */
size_t pace_promotion_allowance(const struct memgc_heap *heap);

/* Whether so much has been born old since the last pause that another slice is due. */
bool pace_slice_is_owed(const struct memgc_heap *heap);

#endif
