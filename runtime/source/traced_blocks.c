#include "runtime/source/traced_blocks.h"

#include "runtime/source/live_samples.h"

sink_token traced_stand_in(void)
{
    static _Atomic uint64_t count;
    return TRACED_STAND_IN + atomic_fetch_add_explicit(&count, 1, memory_order_relaxed);
}

void live_samples_report_death(const void *block, sink_token token)
{
    if (token)
        probe_sample_death((uintptr_t)block, token);
    if (traced_is_recorded(token))
        memgc_record_sink()->release(token);
}
