#include "runtime/adapters/adapter.h"

#include "runtime/source/traced_blocks.h"

#include <stdio.h>

const struct adapter *const adapter_table[ADAPTER_COUNT] = {
#define ADAPTER(name) &name##_adapter,
#define OPTIONAL_ADAPTER(name, ...) ADAPTER(name)
#include "runtime/adapters/adapters.def"
};

THREAD_LOCAL struct malloc_thread malloc_thread;

void adapter_start_samples(struct live_samples *table, unsigned shard_bits)
{
    live_samples_start(
        table, (struct live_options){traced_report_death, shard_bits, memgc_producer_count_own});
}

struct heap_entry adapter_heap_entry(const struct live_samples *table, uintptr_t function)
{
    const struct sample_table samples = {
        .start = (uintptr_t)table,
        .bytes = sizeof *table,
        .first_shard = (uintptr_t)&table->shards[0].tokens,
        .shard_bytes = sizeof *table->shards,
        .shard_count = sizeof table->shards / sizeof *table->shards,
        .key_rotation = LIVE_KEY_ROTATION,
    };
    return (struct heap_entry){samples, function};
}

void adapter_warn_of(const struct link_map *module, const char *text)
{
    char line[512];
    snprintf(line, sizeof line, "%.300s %s", module->l_name[0] ? module->l_name : "the program",
             text);
    memgc_producer_notice(line);
}
