/* Lets a tracer follow a sampled block to its death, whether or not anything records.
 *
 * A source keeps a block for as long as it has a token. Where the sink gives none and a tracer
 * waits for deaths, the block gets a token for the probes alone, which the sink never sees. Either
 * is the block's id in the probes.
 */
#ifndef RUNTIME_SOURCE_TRACED_BLOCKS_H
#define RUNTIME_SOURCE_TRACED_BLOCKS_H

#include "runtime/source/live_samples.h"
#include "runtime/source/source.h"

/* The sink's tokens count up from 1. These fit an OCaml integer too. */
#define FIRST_PROBE_TOKEN (UINT64_C(1) << 62)

/* One that no other block of this process has had. */
sink_token traced_new_token(void);

static inline sink_token traced_token(sink_token recorded)
{
    return !recorded && probe_sample_death_enabled() ? traced_new_token() : recorded;
}

static inline bool traced_is_recorded(sink_token token)
{
    return token != 0 && token < FIRST_PROBE_TOKEN;
}

/* These two fire the probes of the provider memgc. */

/* Adds a block to the table and fires its probes. `recorded` is what the sink returned for it.
 * Returns the token under which it is kept, or 0. */
sink_token traced_add(struct live_samples *table, const void *block, sink_token recorded,
                      const struct sink_block *sampled, double rate, const char *type);
/* The `report_death` of such a table. */
void traced_report_death(const void *block, sink_token token);

#endif
