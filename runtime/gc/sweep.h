/* Sweeping finds the free cells and granules in the bitmaps of a finished marking. It runs only in
 * pauses, with the nursery empty. */
#ifndef RUNTIME_GC_SWEEP_H
#define RUNTIME_GC_SWEEP_H

#include "runtime/gc/space.h"

struct sweep_policy {
    /* Memory goes back to the system while the heap is over both of these. */
    size_t keep_bytes;  /* in all */
    size_t spare_bytes; /* outside spans */
    bool poison;
};

/* Makes the marks the new live bits. Every worker's runs must be dropped. */
void sweep_begin(struct space *space);

/* Goes through the segments once more, for the spans whose epoch has been set back. */
void sweep_again(struct space *space);

/* Sweeps until that has cost about as much as marking `budget_words`, and returns the cost. */
size_t sweep_some(struct space *space, const struct sweep_policy *policy, size_t budget_words);

static inline bool sweep_is_done(const struct space *space)
{
    return !space->sweeping;
}

#endif
