#include "tools/paths/sampled_blocks.h"

#include "base/word_table.h"
#include "tools/support/memory.h"

#include <stdlib.h>

enum { MOST_SHARDS = 1024 };

static void add(struct sampled_blocks *samples, struct word_entry entry, unsigned rotation)
{
    uint64_t address = entry.key << rotation % 64 | entry.key >> -rotation % 64;
    APPEND(samples->items, samples->count, samples->capacity,
           (struct sampled_block){.address = address, .token = entry.value});
}

static bool read_shard(struct sampled_blocks *samples, struct target *target, struct span entries,
                       unsigned rotation)
{
    struct word_entry page[TARGET_PAGE_BYTES / sizeof(struct word_entry)];
    for (uint64_t at = entries.start; at < entries.end; at += sizeof page) {
        if (!target_read(target, at, page, sizeof page))
            return false;
        for (size_t i = 0; i < LENGTH_OF(page); i++)
            if (page[i].key != 0)
                add(samples, page[i], rotation);
    }
    return true;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct sampled_block *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

bool sampled_blocks_read(struct sampled_blocks *samples, struct target *target,
                         const struct sample_table *table, struct spans *tables)
{
    spans_add(tables, (struct span){table->start, table->start + table->bytes});
    for (uint64_t i = 0; i < table->shard_count && i < MOST_SHARDS; i++) {
        /* A page of the table that was never touched is not there to be read. */
        struct word_table shard;
        target_read(target, table->first_shard + i * table->shard_bytes, &shard, sizeof shard);
        uint64_t start = (uintptr_t)shard.entries;
        struct span entries = {start, start + shard.capacity * sizeof(struct word_entry)};
        if (!read_shard(samples, target, entries, table->key_rotation))
            return false;
        spans_add(tables, entries);
    }
    SORT(samples->items, samples->count, compare_addresses);
    return true;
}

void sampled_blocks_free(struct sampled_blocks *samples)
{
    free(samples->items);
    *samples = (struct sampled_blocks){0};
}
