/* Samples libgc's blocks, and keeps those that are recorded until they are known to be dead.
 *
 * libgc cannot see the table and is told nothing about it, so it keeps nothing alive and leaves
 * finalisers and links as they were. Deaths are read from the mark bits instead.
 */
#ifndef RUNTIME_ADAPTERS_BOEHM_SAMPLING_H
#define RUNTIME_ADAPTERS_BOEHM_SAMPLING_H

#include "base/thread_local.h"
#include "runtime/source/live_samples.h"
#include "runtime/source/source.h"

extern __attribute__((visibility("hidden"))) THREAD_LOCAL struct geometric boehm_sampler;
extern __attribute__((visibility("hidden"))) struct live_samples boehm_live;

void boehm_sampling_start(void);

/* The slow path, for a block in which the countdown ends. */
void boehm_sample(void *block, uint64_t words, const char *type, const void *caller);

/* As live_samples_add(). `block` is its start. This takes libgc's lock. */
sink_token boehm_track(const void *block, sink_token token);

/* Reports the blocks that the collection just finished did not reach, not even for a finaliser.
 * The caller holds libgc's lock. */
void boehm_sweep(void);

/* Reports every block, because libgc has been unloaded. */
void boehm_forget_all(void);

#endif
