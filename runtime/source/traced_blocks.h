/* Lets a tracer follow a sampled block to its death, whether or not anything records.
 *
 * A source keeps a block for as long as it has a token. Where the sink gives none and a tracer
 * waits for deaths, the block gets a stand-in, which the sink never sees. Either is the block's id
 * in the probes:
 *
 *     token = live_samples_add(&table, block, traced_token(sink->allocate(&sampled)));
 *     source_fire(rate, &sampled, words, type, block, token);
 *
 * In that order, the death of an earlier block at the same address comes before this one's sample.
 * A table's deaths have the provider memgc, so the source that fills it must have that one too.
 */
#ifndef RUNTIME_SOURCE_TRACED_BLOCKS_H
#define RUNTIME_SOURCE_TRACED_BLOCKS_H

#include "runtime/source/source.h"

/* The sink's tokens count up from 1. A stand-in fits an OCaml integer too. */
#define TRACED_STAND_IN (UINT64_C(1) << 62)

/* One that no other block of this process has had. */
sink_token traced_stand_in(void);

static inline sink_token traced_token(sink_token recorded)
{
    return !recorded && probe_sample_death_enabled() ? traced_stand_in() : recorded;
}

static inline bool traced_is_recorded(sink_token token)
{
    return token != 0 && token < TRACED_STAND_IN;
}

#endif
