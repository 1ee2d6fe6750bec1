#include "tools/analysis/lifetimes.h"

#include "tools/analysis/histogram.h"
#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>

enum { SHORT_US = 1000, PRECISION_BITS = 2, BATCH = 256 };

struct group_lifetimes {
    struct histogram died_us;
    double short_bytes;
    double surviving_bytes;
};

struct lifetimes {
    struct groups *groups;
    struct group_lifetimes *by_group;
    size_t capacity;
    /* Adding to a group's histogram usually misses the cache. In a batch, the misses overlap. */
    struct life {
        uint32_t row;
        bool died;
        bool is_short;
        uint64_t length_us;
        double bytes;
    } batch[BATCH];
    size_t batch_count;
};

static void count_batch(void *context)
{
    struct lifetimes *lifetimes = context;
    for (size_t i = 0; i < lifetimes->batch_count; i++) {
        const struct life *life = &lifetimes->batch[i];
        group_id id = groups_of_row(lifetimes->groups, life->row);
        GROW(lifetimes->by_group, lifetimes->capacity, id + 1);
        struct group_lifetimes *group = &lifetimes->by_group[id];
        if (life->died)
            histogram_add(&group->died_us, PRECISION_BITS, life->length_us, life->bytes);
        else
            group->surviving_bytes += life->bytes;
        group->short_bytes += life->is_short * life->bytes;
    }
    lifetimes->batch_count = 0;
}

static void block_ended(void *context, const struct block *block)
{
    struct lifetimes *lifetimes = context;
    /* Of the blocks born before a window only the survivors are known, which would be a bias. */
    if (block->restated)
        return;
    uint64_t length_us = block->end_us - block->born_us;
    bool brief = block->heap == MEMGC_TRACE_MINOR ? !block->promoted : length_us < SHORT_US;
    lifetimes->batch[lifetimes->batch_count++] = (struct life){
        block->row, block->died, block->died && brief, length_us, block->weight.bytes};
    if (lifetimes->batch_count == BATCH)
        count_batch(lifetimes);
}

struct lifetimes *lifetimes_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.block_ended = block_ended, .file_ended = count_batch};
    struct lifetimes *lifetimes = must_alloc(1, sizeof *lifetimes);
    lifetimes->groups = groups;
    analysis_observe(analysis, &observer, lifetimes);
    return lifetimes;
}

void lifetimes_destroy(struct lifetimes *lifetimes)
{
    for (size_t i = 0; i < lifetimes->capacity; i++)
        histogram_free(&lifetimes->by_group[i].died_us);
    free(lifetimes->by_group);
    free(lifetimes);
}

double lifetimes_percentile_ns(const struct lifetimes *lifetimes, group_id id, double share)
{
    if (id >= lifetimes->capacity)
        return INFINITY;
    const struct group_lifetimes *group = &lifetimes->by_group[id];
    double bytes = share * (group->died_us.weight + group->surviving_bytes);
    if (bytes > group->died_us.weight)
        return INFINITY;
    return 1000 * histogram_value_at(&group->died_us, bytes);
}

double lifetimes_short_share(const struct lifetimes *lifetimes, group_id id)
{
    if (id >= lifetimes->capacity || lifetimes->by_group[id].short_bytes == 0)
        return 0;
    const struct group_lifetimes *group = &lifetimes->by_group[id];
    return group->short_bytes / (group->died_us.weight + group->surviving_bytes);
}
