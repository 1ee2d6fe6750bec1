/* Samples libgc's blocks, and keeps those that are recorded until they are known to be dead.
 *
 * libgc cannot see the table and is told nothing about it, so it keeps nothing alive and leaves
 * finalisers and links as they were. Deaths are read from the mark bits instead.
 */
#ifndef RUNTIME_ADAPTERS_BOEHM_BOEHM_SAMPLING_H
#define RUNTIME_ADAPTERS_BOEHM_BOEHM_SAMPLING_H

#include "runtime/adapters/adapter.h"
#include "runtime/source/source.h"

extern HIDDEN THREAD_LOCAL struct geometric boehm_sampler;
extern HIDDEN struct live_samples boehm_live;

void boehm_sampling_start(void);
void boehm_after_fork(void);

/* The slow path, for a block in which the countdown ends. */
void boehm_sample(void *block, uint64_t words, const char *type, const void *caller);

/* As live_samples_add(). `block` is its start. This takes libgc's lock. */
sink_token boehm_track(const void *block, sink_token token);

/* Reports the blocks that the collection just finished did not reach, not even for a finaliser.
 * The caller holds libgc's lock. */
void boehm_sweep(void);

#endif
