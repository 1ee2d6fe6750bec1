/* The recorded blocks of libgc's heap that are not known to be dead.
 *
 * libgc cannot see this table and is told nothing about it, so it keeps nothing alive and leaves
 * finalisers and links as they were. Deaths are read from the mark bits instead.
 */
#ifndef RUNTIME_ADAPTERS_BOEHM_SAMPLED_OBJECTS_H
#define RUNTIME_ADAPTERS_BOEHM_SAMPLED_OBJECTS_H

#include "runtime/sink.h"

/* These two take libgc's lock. `block` is the start of a block; take() returns 0 for any other. */
void boehm_blocks_add(const void *block, sink_token token);
sink_token boehm_blocks_take(const void *block);

/* Releases the blocks that the collection just finished did not reach, not even for a finaliser.
 * The caller holds libgc's lock. */
void boehm_blocks_sweep(void);

#endif
