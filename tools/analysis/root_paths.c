#include "tools/analysis/root_paths.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* Paths that differ only in their counts of repeats are one, which shows the greater. */
static void snapshot_add(struct snapshot *snapshot, const struct holding *more)
{
    char *plain = path_without_repeats(more->path);
    uint32_t path_number = intern(&snapshot->keys, plain, strlen(plain));
    free(plain);
    uint32_t kind =
        more->reachability == BLOCK_HELD ? path_number : UINT32_MAX - more->reachability;
    uint64_t key = (uint64_t)more->group << 32 | kind;
    uint32_t number = map_get(&snapshot->index, key);
    if (number == 0) {
        number = ++snapshot->count;
        GROW(snapshot->holdings, snapshot->capacity, number);
        snapshot->holdings[number - 1] = (struct holding){.group = more->group,
                                                          .reachability = more->reachability,
                                                          .path_number = path_number,
                                                          .path = ""};
        map_set(&snapshot->index, key, number);
    }
    struct holding *holding = &snapshot->holdings[number - 1];
    if (strlen(more->path) > strlen(holding->path) ||
        (strlen(more->path) == strlen(holding->path) && strcmp(more->path, holding->path) > 0))
        holding->path = intern_text(&snapshot->paths, more->path);
    weight_add(&holding->weight, &more->weight);
}

static void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->holdings);
    map_free(&snapshot->index);
    interner_free(&snapshot->paths);
    interner_free(&snapshot->keys);
    contents_free(&snapshot->contents);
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

static uint64_t block_bytes(const struct analysis *analysis, const struct block *block)
{
    return block->words * (analysis->file.info.word_bits / 8);
}

static void estimate_from(struct root_paths *paths, struct heap_contents *contents,
                          const struct block *block, const char *path)
{
    const struct analysis *analysis = paths->groups->analysis;
    char size[64];
    snprintf(size, sizeof size, PATH_SIZE_OPEN "%" PRIu64 PATH_SIZE_UNIT PATH_SIZE_CLOSE,
             block_bytes(analysis, block));
    contents_add_sample(contents, path, analysis->rows[block->row].type ?: size,
                        groups_of_row(paths->groups, block->row), &block->weight);
}

/* Blocks are weighed as a snapshot shows them, since a heap that is destroyed frees them after. */
static void block_reached(void *context, const struct block *block, const char *path)
{
    struct root_paths *paths = context;
    const struct analysis *analysis = paths->groups->analysis;
    add_block(paths, paths->open, block, BLOCK_HELD, path);
    if (paths->open->contents.is_counted)
        contents_add_site(&paths->open->contents, groups_of_row(paths->groups, block->row),
                          &block->weight);
    else
        estimate_from(paths, &paths->open->contents, block, path);
    if (paths->open == &paths->recorders)
        hop_sites_note(
            &paths->open->hop_sites, path, block_bytes(analysis, block),
            stacks_innermost(&analysis->stacks, analysis->rows[block->row].stack)->function);
}

static void dead_block_searched(void *context, const struct block *block, const char *path)
{
    struct root_paths *paths = context;
    if (path)
        block_reached(paths, block, path);
    else if (snapshot_finds_losses(paths->open_heap) && !paths->is_past_choice)
        weight_add(&paths->freed_here, &block->weight);
}

static void block_ended(void *context, const struct block *block)
{
    struct root_paths *paths = context;
    if (block->unreachable) {
        add_block(paths, paths->open, block, BLOCK_GARBAGE, "");
        if (!paths->open->contents.is_counted)
            weight_add(&paths->open->contents.garbage, &block->weight);
    } else if (block->lost && paths->is_past_choice) {
        return; /* a later snapshot found that */
    } else if (block->lost && block->died) {
        weight_add(&paths->freed_here, &block->weight);
    } else if (block->lost) {
        add_block(paths, &paths->all, block, BLOCK_LOST, "");
        estimate_from(paths, &paths->lost_here, block, NULL);
    } else if (!block->died && !block->reached && !block->dies_late &&
               block->heap == MEMGC_TRACE_EXTERNAL) {
        weight_add(&paths->unsearched_here, &block->weight);
    }
}

static bool has_chosen(const struct root_paths *paths, uint64_t heap)
{
    uint32_t number = map_get(&paths->heaps, heap);
    return number > 0 && paths->choice.number > 0 &&
           paths->searched[number - 1].snapshot_count >= paths->choice.number;
}

static void keep_snapshot(struct root_paths *paths, const struct memgc_trace_event *end,
                          struct snapshot *whole)
{
    bool is_wanted = !has_chosen(paths, end->heap);
    uint32_t number = map_get(&paths->heaps, end->heap);
    if (number == 0) {
        number = paths->heaps.table.count + 1;
        GROW(paths->searched, paths->searched_capacity, number);
        map_set(&paths->heaps, end->heap, number);
        paths->searched[number - 1] = (struct searched_heap){.number = end->heap};
    }
    struct searched_heap *heap = &paths->searched[number - 1];
    heap->snapshot_count++;
    paths->most_snapshots = MAX(paths->most_snapshots, heap->snapshot_count);
    snapshot_clear(is_wanted ? &heap->chosen : whole);
    if (is_wanted) {
        heap->chosen = *whole;
        *whole = (struct snapshot){0};
        paths->time_us = end->time_us;
    }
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
    if (!is_recorders(heap) || has_chosen(paths, heap))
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

static void begin_snapshot(struct root_paths *paths, uint64_t heap)
{
    paths->open = open_snapshot_of(paths, heap);
    paths->open_heap = heap;
    snapshot_clear(paths->open);
    if (snapshot_finds_losses(heap)) {
        paths->is_past_choice = has_chosen(paths, heap);
        if (!paths->is_past_choice)
            paths->freed_here = (struct weight){0};
    }
}

static void add_tally(struct root_paths *paths, const struct memgc_trace_tally *tally)
{
    if (paths->choice.samples_only)
        return;
    if (!tally_is_of_coverage(tally)) {
        contents_add_tally(&paths->open->contents, tally, !snapshot_finds_losses(paths->open_heap));
    } else if (!paths->is_past_choice) {
        if (tally->kind == MEMGC_TRACE_TALLY_RESIDENT) {
            contents_free(&paths->coverage_here);
            paths->covered_usage = paths->usage;
        }
        contents_add_tally(&paths->coverage_here, tally, false);
    }
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct root_paths *paths = context;
    if (event->kind == MEMGC_TRACE_PATHS_BEGIN) {
        begin_snapshot(paths, event->heap);
    } else if (event->kind == MEMGC_TRACE_USAGE) {
        paths->usage = event->usage;
    } else if (event->kind == MEMGC_TRACE_TALLY) {
        add_tally(paths, &event->tally);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        if (!has_chosen(paths, event->heap))
            withdraw_refusal(paths, event->heap);
        keep_snapshot(paths, event, open_snapshot_of(paths, event->heap));
        paths->open = &paths->programs;
    } else if (event->kind == MEMGC_TRACE_FACT &&
               strcmp(event->fact.key, FACT_PATHS_REFUSED) == 0) {
        note_refusal(paths, event->fact.number, event->fact.text);
    }
}

static void merge(struct root_paths *paths, struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        struct holding holding = snapshot->holdings[i];
        char *path = hop_sites_annotate(&snapshot->hop_sites, holding.path);
        holding.path = path;
        snapshot_add(&paths->all, &holding);
        free(path);
    }
    contents_merge(&paths->contents, &snapshot->contents);
    snapshot_clear(snapshot);
}

/* The samples are a second witness: a block that the program went on to free was not lost. */
static void discount_freed(const struct root_paths *paths, struct heap_contents *counted)
{
    const struct weight *freed = &paths->freed_here;
    if (freed->samples == 0 || counted->lost.bytes == 0)
        return;
    double share = freed->bytes / counted->lost.bytes;
    if (paths->lost_here.lost.samples > 0)
        share = MIN(share, freed->bytes / (freed->bytes + paths->lost_here.lost.bytes));
    else if (weight_interval(freed).high >= counted->lost.bytes ||
             (freed->variance == 0 && freed->objects >= counted->lost.objects))
        share = 1;
    contents_doubt_losses(counted, share, "the program went on to free such blocks");
}

static bool has_many_unsearched_blocks(const struct root_paths *paths)
{
    return weight_interval(&paths->unsearched_here).low > HARMLESS_UNSEARCHED_BYTES;
}

/* Whether the process went on growing after its last snapshot, and then ended with no other. */
static bool has_outlived_snapshots(const struct root_paths *paths)
{
    const struct analysis *analysis = paths->groups->analysis;
    return paths->choice.number == 0 && !analysis_fact(analysis, FACT_PATHS_AT_EXIT) &&
           (analysis_fact(analysis, FACT_EXIT) || analysis_fact(analysis, FACT_SIGNAL)) &&
           has_many_unsearched_blocks(paths);
}

static void add_file(struct root_paths *paths)
{
    const struct analysis *analysis = paths->groups->analysis;
    bool sought_losses = false, counted_losses = false, has_own_heap = false;
    for (size_t i = 0; i < paths->heaps.table.count; i++) {
        struct snapshot *chosen = &paths->searched[i].chosen;
        if (snapshot_finds_losses(paths->searched[i].number)) {
            sought_losses = true;
            counted_losses |= chosen->contents.is_counted;
            discount_freed(paths, &chosen->contents);
        }
        has_own_heap |= !is_recorders(paths->searched[i].number);
        merge(paths, chosen);
    }
    if (has_own_heap)
        contents_cover_own_heaps(&paths->coverage_here, &paths->covered_usage);
    if (paths->coverage_here.coverage.unsearched > HARMLESS_UNSEARCHED_BYTES)
        paths->uncovered_bytes += paths->coverage_here.coverage.unsearched;
    contents_merge(&paths->contents, &paths->coverage_here);
    if (!counted_losses) {
        contents_merge(&paths->contents, &paths->lost_here);
        paths->uncounted_attaches += analysis_fact(analysis, FACT_ATTACHED) != NULL;
    }
    if (paths->heaps.table.count > 0)
        paths->end_us = analysis->file.now_us;
    paths->heap_count += paths->heaps.table.count;
    paths->freed_heap_count += sought_losses;
    /* Every shell and launcher ends in an exec, with a few blocks and no snapshot. */
    if (analysis_fact(analysis, FACT_EXEC) && !has_many_unsearched_blocks(paths))
        return;
    if (!sought_losses)
        weight_add(&paths->unsearched, &paths->unsearched_here);
    else if (has_outlived_snapshots(paths))
        weight_add(&paths->born_later, &paths->unsearched_here);
}

static void file_ended(void *context)
{
    struct root_paths *paths = context;
    add_file(paths);
    map_free(&paths->heaps);
    snapshot_clear(&paths->programs);
    snapshot_clear(&paths->recorders);
    paths->open = &paths->programs;
    paths->first_refusal = paths->refusal_count;
    paths->unsearched_here = paths->freed_here = (struct weight){0};
    contents_free(&paths->lost_here);
    paths->usage = (struct memgc_trace_usage){0};
    paths->is_past_choice = false;
}

void root_paths_observe(struct root_paths *paths, struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_reached = block_reached,
                                             .dead_block_searched = dead_block_searched,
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
    contents_rank(&paths->contents);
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

const char *root_paths_main_path(const struct root_paths *paths, group_id group)
{
    for (size_t i = 0; i < paths->site_count; i++)
        if (paths->sites[i].group == group && paths->sites[i].holding_count > 0)
            return paths->sites[i].holdings[0].path;
    return NULL;
}

enum loss_verdict root_paths_judge_loss(const struct root_paths *paths, double bytes)
{
    const struct heap_contents *contents = &paths->contents;
    struct weight lost = contents->lost;
    if (weight_interval(&lost).low > bytes)
        return LOSS_EXCEEDS;
    weight_add(&lost, &paths->unsearched);
    bool refused = false;
    for (size_t i = 0; i < paths->refusal_count; i++)
        refused |= snapshot_finds_losses(paths->refusals[i].heap);
    double least = weight_interval(&lost).low;
    if (refused || paths->heap_count == 0 || least > bytes)
        return LOSS_NO_SNAPSHOT;
    if (paths->uncounted_attaches > 0)
        return LOSS_BEFORE_ATTACH;
    least += contents->unreached.bytes;
    if (least > bytes)
        return LOSS_UNREACHED;
    least += paths->uncovered_bytes;
    if (least > bytes)
        return LOSS_UNSEARCHED;
    return least + paths->born_later.bytes > bytes ? LOSS_AFTER_SNAPSHOT : LOSS_WITHIN;
}

void root_paths_free(struct root_paths *paths)
{
    for (size_t i = 0; i < paths->refusal_count; i++)
        free(paths->refusals[i].reason);
    free(paths->refusals);
    free(paths->sites);
    free(paths->searched);
    contents_free(&paths->contents);
    snapshot_clear(&paths->all);
}
