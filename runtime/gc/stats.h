/* Each event goes to the counters, the probes, the program's listener and the observer from this
 * one place, so that they always agree. A `_began` function returns the time, for its `_ended`.
 */
#ifndef RUNTIME_GC_STATS_H
#define RUNTIME_GC_STATS_H

#include "runtime/gc/heap.h"

/* Moves the mutator's count of words to the heap's. */
void stats_report_allocation(struct mutator *mutator);

uint64_t stats_minor_began(struct memgc_heap *heap, const char *cause);
void stats_minor_ended(struct memgc_heap *heap, uint64_t start_ns, size_t promoted_words,
                       const char *cause);
void stats_major_began(struct memgc_heap *heap);
void stats_major_ended(struct memgc_heap *heap);
uint64_t stats_slice_began(struct memgc_heap *heap);
/* Returns the duration. */
uint64_t stats_slice_ended(struct memgc_heap *heap, uint64_t start_ns, size_t work_words);
/* Fills in the pause's times. */
void stats_pause_ended(struct memgc_heap *heap, struct sink_pause *pause);

void stats_lost_sample(struct memgc_heap *heap);

/* For MEMGC_STATS. */
void stats_print(struct memgc_heap *heap);

#endif
