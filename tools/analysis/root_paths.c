#include "tools/analysis/root_paths.h"

#include "tools/support/memory.h"
#include "trace/facts.h"

#include <stdlib.h>

static void snapshot_add(struct snapshot *snapshot, const struct holding *more)
{
    uint32_t path_number = intern(&snapshot->paths, more->path, strlen(more->path));
    uint32_t kind =
        more->reachability == BLOCK_HELD ? path_number : UINT32_MAX - more->reachability;
    uint64_t key = (uint64_t)more->group << 32 | kind;
    uint32_t number = map_get(&snapshot->index, key);
    if (number == 0) {
        number = ++snapshot->count;
        GROW(snapshot->holdings, snapshot->capacity, number);
        snapshot->holdings[number - 1] =
            (struct holding){.group = more->group,
                             .reachability = more->reachability,
                             .path_number = path_number,
                             .path = interned_key(&snapshot->paths, path_number)};
        map_set(&snapshot->index, key, number);
    }
    weight_add(&snapshot->holdings[number - 1].weight, &more->weight);
}

static void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->holdings);
    map_free(&snapshot->index);
    interner_free(&snapshot->paths);
    hop_sites_free(&snapshot->hop_sites);
    *snapshot = (struct snapshot){0};
}

static void add_block(struct root_paths *paths, struct snapshot *snapshot,
                      const struct block *block, enum reachability reachability, const char *path)
{
    snapshot_add(snapshot, &(struct holding){.group = groups_of_row(paths->groups, block->row),
                                             .reachability = reachability,
                                             .path = path,
                                             .weight = block->weight});
}

/* Blocks are weighed as a snapshot shows them, since a heap that is destroyed frees them after. */
static void block_reached(void *context, const struct block *block, const char *path)
{
    struct root_paths *paths = context;
    const struct analysis *analysis = paths->groups->analysis;
    add_block(paths, paths->open, block, BLOCK_HELD, path);
    if (paths->open == &paths->recorders)
        hop_sites_note(
            &paths->open->hop_sites, path, block->words * (analysis->file.info.word_bits / 8),
            stacks_innermost(&analysis->stacks, analysis->rows[block->row].stack)->function);
}

static void block_ended(void *context, const struct block *block)
{
    struct root_paths *paths = context;
    if (block->unreachable)
        add_block(paths, paths->open, block, BLOCK_GARBAGE, "");
    else if (!block->died && block->lost)
        add_block(paths, &paths->all, block, BLOCK_LOST, "");
    else if (!block->died && !block->reached && !block->dies_late &&
             block->heap == MEMGC_TRACE_EXTERNAL)
        weight_add(&paths->unsearched_here, &block->weight);
}

static void keep_snapshot(struct root_paths *paths, uint64_t heap, struct snapshot *whole)
{
    uint32_t number = map_get(&paths->heaps, heap);
    if (number == 0) {
        number = paths->heaps.table.count + 1;
        GROW(paths->latest, paths->latest_capacity, number);
        map_set(&paths->heaps, heap, number);
    }
    snapshot_clear(&paths->latest[number - 1]);
    paths->latest[number - 1] = *whole;
    *whole = (struct snapshot){0};
}

static void withdraw_refusal(struct root_paths *paths, uint64_t heap)
{
    for (size_t i = paths->first_refusal; i < paths->refusal_count; i++) {
        if (paths->refusals[i].heap == heap) {
            free(paths->refusals[i].reason);
            paths->refusals[i] = paths->refusals[--paths->refusal_count];
            return;
        }
    }
}

static bool is_recorders(uint64_t heap)
{
    return allocator_of_snapshot(heap) != ALLOCATOR_UNKNOWN;
}

static void note_refusal(struct root_paths *paths, uint64_t heap, const char *reason)
{
    if (!is_recorders(heap))
        return;
    withdraw_refusal(paths, heap);
    APPEND(paths->refusals, paths->refusal_count, paths->refusal_capacity,
           (struct snapshot_refusal){paths->groups->analysis->file.info.pid, heap,
                                     must_strdup(reason ? reason : "")});
}

static struct snapshot *open_snapshot_of(struct root_paths *paths, uint64_t heap)
{
    return is_recorders(heap) ? &paths->recorders : &paths->programs;
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct root_paths *paths = context;
    if (event->kind == MEMGC_TRACE_PATHS_BEGIN) {
        paths->open = open_snapshot_of(paths, event->heap);
        snapshot_clear(paths->open);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        keep_snapshot(paths, event->heap, open_snapshot_of(paths, event->heap));
        withdraw_refusal(paths, event->heap);
        paths->open = &paths->programs;
        paths->time_us = event->time_us;
        paths->sought_losses_here |= snapshot_finds_losses(event->heap);
    } else if (event->kind == MEMGC_TRACE_FACT &&
               strcmp(event->fact.key, FACT_PATHS_REFUSED) == 0) {
        note_refusal(paths, event->fact.number, event->fact.text);
    }
}

static void merge(struct snapshot *all, struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        struct holding holding = snapshot->holdings[i];
        char *path = hop_sites_annotate(&snapshot->hop_sites, holding.path);
        holding.path = path;
        snapshot_add(all, &holding);
        free(path);
    }
    snapshot_clear(snapshot);
}

static void file_ended(void *context)
{
    struct root_paths *paths = context;
    const struct analysis *analysis = paths->groups->analysis;
    for (size_t heap = 0; heap < paths->heaps.table.count; heap++)
        merge(&paths->all, &paths->latest[heap]);
    if (paths->heaps.table.count > 0)
        paths->end_us = analysis->file.now_us;
    paths->heap_count += paths->heaps.table.count;
    if (paths->sought_losses_here)
        paths->freed_heap_count++;
    else if (!analysis_fact(analysis, FACT_EXEC))
        weight_add(&paths->unsearched, &paths->unsearched_here);

    map_free(&paths->heaps);
    snapshot_clear(&paths->programs);
    snapshot_clear(&paths->recorders);
    paths->open = &paths->programs;
    paths->first_refusal = paths->refusal_count;
    paths->unsearched_here = (struct weight){0};
    paths->sought_losses_here = false;
}

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_reached = block_reached,
                                             .block_ended = block_ended,
                                             .file_ended = file_ended};
    *paths = (struct root_paths){.groups = groups, .open = &paths->programs};
    analysis_observe(analysis, &observer, paths);
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left;
    const struct holding *b = right;
    if (a->group != b->group || a->reachability != b->reachability)
        return COMPARE(a->group, b->group) ?: COMPARE(a->reachability, b->reachability);
    return COMPARE(b->weight.bytes, a->weight.bytes) ?: COMPARE(a->path_number, b->path_number);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site_paths *a = left;
    const struct site_paths *b = right;
    double first = reach_live(&a->reach).bytes, second = reach_live(&b->reach).bytes;
    return COMPARE(second, first) ?: COMPARE(a->group, b->group);
}

static void reach_add(struct reach *reach, const struct holding *holding)
{
    struct weight *const parts[] = {[BLOCK_HELD] = &reach->held,
                                    [BLOCK_LOST] = &reach->lost,
                                    [BLOCK_GARBAGE] = &reach->garbage};
    weight_add(parts[holding->reachability], &holding->weight);
}

void root_paths_rank(struct root_paths *paths)
{
    struct snapshot *all = &paths->all;
    paths->sites = must_alloc(all->count, sizeof *paths->sites);
    SORT(all->holdings, all->count, compare_holdings);
    struct site_paths *site = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const struct holding *holding = &all->holdings[i];
        reach_add(&paths->total, holding);
        if (!site || site->group != holding->group) {
            if (holding->reachability == BLOCK_GARBAGE)
                continue;
            site = &paths->sites[paths->site_count++];
            *site = (struct site_paths){.group = holding->group, .holdings = holding};
        }
        reach_add(&site->reach, holding);
        site->holding_count += holding->reachability == BLOCK_HELD;
    }
    SORT(paths->sites, paths->site_count, compare_sites);
}

enum loss_verdict root_paths_judge_loss(const struct root_paths *paths, double bytes)
{
    struct weight lost = paths->total.lost;
    if (weight_interval(&lost).low > bytes)
        return LOSS_EXCEEDS;
    weight_add(&lost, &paths->unsearched);
    bool refused = false;
    for (size_t i = 0; i < paths->refusal_count; i++)
        refused |= snapshot_finds_losses(paths->refusals[i].heap);
    return refused || paths->heap_count == 0 || weight_interval(&lost).low > bytes ? LOSS_UNKNOWN
                                                                                   : LOSS_WITHIN;
}

void root_paths_free(struct root_paths *paths)
{
    for (size_t i = 0; i < paths->refusal_count; i++)
        free(paths->refusals[i].reason);
    free(paths->refusals);
    free(paths->sites);
    free(paths->latest);
    snapshot_clear(&paths->all);
}
