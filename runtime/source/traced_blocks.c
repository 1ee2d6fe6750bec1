#include "runtime/source/traced_blocks.h"

sink_token traced_new_token(void)
{
    static _Atomic uint64_t count;
    return FIRST_PROBE_TOKEN + atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
}

/* Adding comes first, so an earlier block at this address dies before this one is born. */
sink_token traced_add(struct live_samples *table, const void *block, sink_token recorded,
                      const struct sink_block *sampled, double rate, const char *type)
{
    sink_token token = live_samples_add(table, block, traced_token(recorded));
    source_fire(rate, sampled, sampled->words, type, block, token);
    return token;
}

void traced_report_death(const void *block, sink_token token)
{
    probe_sample_death((uintptr_t)block, token);
    if (traced_is_recorded(token))
        memgc_record_sink()->release(token);
}
