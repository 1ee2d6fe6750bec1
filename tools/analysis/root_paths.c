#include "tools/analysis/root_paths.h"

#include "tools/support/memory.h"

#include <stdlib.h>

static void snapshot_add(struct snapshot *snapshot, group_id group, const char *path,
                         const struct weight *weight)
{
    uint32_t path_number = intern(&snapshot->paths, path, strlen(path));
    uint64_t key = (uint64_t)group << 32 | path_number;
    uint32_t number = map_get(&snapshot->index, key);
    if (number == 0) {
        number = ++snapshot->count;
        snapshot->holdings =
            must_grow(snapshot->holdings, &snapshot->capacity, number, sizeof(struct holding));
        snapshot->holdings[number - 1] =
            (struct holding){.group = group,
                             .path_number = path_number,
                             .path = interned_key(&snapshot->paths, path_number)};
        map_set(&snapshot->index, key, number);
    }
    weight_add(&snapshot->holdings[number - 1].weight, weight);
}

static void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->holdings);
    map_free(&snapshot->index);
    interner_free(&snapshot->paths);
    *snapshot = (struct snapshot){0};
}

/* Blocks are weighed as a snapshot shows them, since a heap that is destroyed frees them after. */
static void block_reached(void *context, const struct block *block, const char *path)
{
    struct root_paths *paths = context;
    snapshot_add(&paths->open, groups_of_row(paths->groups, block->row), path, &block->weight);
}

static void block_ended(void *context, const struct block *block)
{
    struct root_paths *paths = context;
    if (block->unreachable)
        weight_add(&paths->open.garbage, &block->weight);
}

static void keep_snapshot(struct root_paths *paths, uint64_t heap)
{
    uint32_t number = map_get(&paths->heaps, heap);
    if (number == 0) {
        number = paths->heaps.table.count + 1;
        paths->latest =
            must_grow(paths->latest, &paths->latest_capacity, number, sizeof *paths->latest);
        map_set(&paths->heaps, heap, number);
    }
    snapshot_clear(&paths->latest[number - 1]);
    paths->latest[number - 1] = paths->open;
    paths->open = (struct snapshot){0};
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct root_paths *paths = context;
    if (event->kind == MEMGC_TRACE_PATHS_BEGIN) {
        snapshot_clear(&paths->open);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        keep_snapshot(paths, event->heap);
        paths->time_us = event->time_us;
    }
}

static void file_ended(void *context)
{
    struct root_paths *paths = context;
    for (size_t heap = 0; heap < paths->heaps.table.count; heap++) {
        struct snapshot *snapshot = &paths->latest[heap];
        for (size_t i = 0; i < snapshot->count; i++) {
            const struct holding *holding = &snapshot->holdings[i];
            snapshot_add(&paths->all, holding->group, holding->path, &holding->weight);
        }
        weight_add(&paths->all.garbage, &snapshot->garbage);
        snapshot_clear(snapshot);
    }
    if (paths->heaps.table.count > 0)
        paths->end_us = paths->groups->analysis->file.now_us;
    paths->heap_count += paths->heaps.table.count;
    map_free(&paths->heaps);
    snapshot_clear(&paths->open);
}

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_reached = block_reached,
                                             .block_ended = block_ended,
                                             .file_ended = file_ended};
    *paths = (struct root_paths){.groups = groups};
    analysis_observe(analysis, &observer, paths);
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left;
    const struct holding *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->weight.bytes != b->weight.bytes)
        return a->weight.bytes > b->weight.bytes ? -1 : 1;
    return (a->path_number > b->path_number) - (a->path_number < b->path_number);
}

void root_paths_rank(struct root_paths *paths)
{
    struct snapshot *all = &paths->all;
    paths->sites = must_alloc(all->count, sizeof *paths->sites);
    paths->first = must_alloc(paths->groups->count + 1, sizeof *paths->first);
    if (all->count > 1)
        qsort(all->holdings, all->count, sizeof *all->holdings, compare_holdings);
    for (size_t i = 0; i < all->count; i++) {
        const struct holding *holding = &all->holdings[i];
        if (i == 0 || holding->group != holding[-1].group) {
            paths->first[holding->group] = i;
            paths->sites[paths->site_count++].group = holding->group;
        }
        paths->first[holding->group + 1] = i + 1;
        weight_add(&paths->sites[paths->site_count - 1].weight, &holding->weight);
        weight_add(&paths->total, &holding->weight);
    }
    ranked_sort(paths->sites, paths->site_count);
}

const struct holding *root_paths_of(const struct root_paths *paths, group_id group, size_t *count)
{
    *count = paths->first[group + 1] - paths->first[group];
    return &paths->all.holdings[paths->first[group]];
}

void root_paths_free(struct root_paths *paths)
{
    free(paths->sites);
    free(paths->first);
    free(paths->latest);
    snapshot_clear(&paths->all);
}
