/* Each process is judged alone, by growth.c and array_growth.c, and what they find is held against
 * its resident set. outcomes.c adds the processes up. */
#include "tools/analysis/verdicts/leaks.h"

#include "tools/analysis/verdicts/array_growth.h"
#include "tools/analysis/verdicts/exit_frees.h"
#include "tools/analysis/verdicts/outcomes.h"
#include "tools/languages/language.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A program is idle once it allocates at less than this share of its earlier pace. */
#define IDLE_PACE 0.05
/* Imports that go on for longer than this are no start-up. */
enum { LONGEST_IMPORT_US = 30000000 };

/* One group's blocks in the present file. */
struct group_blocks {
    struct flow flow;
    struct dead_arrays *replaced;
    struct dead_arrays *kept; /* the survivors that may be a pool's */
    double kept_bytes;
    struct growth growing; /* the arrays that were still growing at the end */
    struct {
        struct growth growth;
        struct array_block last;
        double allocated_bytes; /* by the file, when the first of them was */
    } tidied;                   /* and the latest that were when they were freed */
    double freed_at_exit_bytes;
    double reached_late_bytes; /* held in a snapshot, but freed before that was written */
    double gained_bytes;       /* the survivors from after the warm-up */
    uint64_t last_birth_us;    /* of any survivor */
};

struct leaks {
    struct groups *groups;
    struct growth_clock clock;
    struct group_blocks *by_group;
    size_t capacity;
    struct dead_arrays
        *replaced_before_window; /* of any group, from before a flight recorder's window */
    struct exit_frees exit_frees;
    struct rss_trend trend;
    struct series births;
    uint64_t blocks;
    double warm_up_bytes;

    struct outcomes all;
};

static struct growth growth_of_array(const struct leaks *leaks, const struct array_growth *found,
                                     const struct weight *weight)
{
    double rate = found->words_per_second * leaks->clock.file->info.word_bits / 8;
    return (struct growth){
        .weight = {.bytes = found->share * weight->bytes,
                   .variance = found->share * found->share * weight->variance},
        .bytes_per_second = rate,
        .rate_variance = pow(rate * found->pace_error, 2),
    };
}

static void add_tidied(const struct leaks *leaks, struct group_blocks *group,
                       const struct array_block *array, const struct growth *growth)
{
    double allocated_bytes = leaks->clock.file->allocated_bytes;
    bool is_successor = array->born_us + array->born_us / 100 >= group->tidied.last.end_us;
    if (is_successor || allocated_bytes - group->tidied.allocated_bytes >= EXIT_ALLOCATED_BYTES) {
        group->tidied.growth = (struct growth){0};
        group->tidied.allocated_bytes = allocated_bytes;
    }
    group->tidied.last = *array;
    growth_add(&group->tidied.growth, growth);
}

static bool is_collected(const struct block *block)
{
    return block->dies_late || block->heap != MEMGC_TRACE_EXTERNAL;
}

/* Returns whether the block is such an array. */
static bool follow_array(struct leaks *leaks, struct group_blocks *group, const struct block *block)
{
    const struct array_block array = {
        .words = block->words, .born_us = block->born_us, .end_us = block->end_us};
    struct array_growth found;
    bool is_growing = array_is_growing(group->replaced, leaks->replaced_before_window, &array,
                                       is_collected(block), &found);
    if (is_growing) {
        const struct growth growth = growth_of_array(leaks, &found, &block->weight);
        if (!block->died)
            growth_add(&group->growing, &growth);
        else if (!is_collected(block) || block->reached)
            add_tidied(leaks, group, &array, &growth);
    }
    if (block->died)
        dead_arrays_add(&group->replaced, &array);
    return is_growing;
}

static void add_searched(struct leaks *leaks, const struct block *block)
{
    group_id id = groups_of_row(leaks->groups, block->row);
    GROW(leaks->all.searched, leaks->all.searched_capacity, id + 1);
    weight_add(block->lost ? &leaks->all.searched[id].lost : &leaks->all.searched[id].held,
               &block->weight);
}

static void add_survivor(struct leaks *leaks, group_id id, const struct block *block, bool is_array)
{
    struct group_blocks *group = &leaks->by_group[id];
    flow_add(&group->flow, &leaks->clock, block);
    group->last_birth_us = MAX(group->last_birth_us, block->born_us);
    if (block->born_us >= block->end_us / WARM_UP_PARTS) {
        caller_tally_add(&leaks->all.callers, id, block);
        group->gained_bytes += block->weight.bytes;
    }
    if (!is_array && !is_collected(block)) {
        dead_arrays_add(&group->kept, &(struct array_block){block->words, block->born_us,
                                                            block->end_us, block->weight.bytes});
        group->kept_bytes += block->weight.bytes;
    }
}

/* What an exit frees had survived until then. */
static void add_freed(void *context, const struct block *block, bool by_exit)
{
    struct leaks *leaks = context;
    group_id id = groups_of_row(leaks->groups, block->row);
    if (!by_exit) {
        flow_add(&leaks->by_group[id].flow, &leaks->clock, block);
        return;
    }
    struct block survivor = *block;
    survivor.died = false;
    survivor.end_us = leaks->clock.file->now_us;
    struct group_blocks *group = &leaks->by_group[id];
    if (block->reached || group->reached_late_bytes > 0)
        add_searched(leaks, &survivor);
    if (!block->reached)
        group->reached_late_bytes -= block->weight.bytes;
    group->freed_at_exit_bytes += block->weight.bytes;
    add_survivor(leaks, id, &survivor, block->born_us == group->tidied.last.born_us);
}

/* The destructors run on while the snapshot from before them is searched. */
static void dead_block_searched(void *context, const struct block *block, const char *path)
{
    struct leaks *leaks = context;
    group_id id = groups_of_row(leaks->groups, block->row);
    if (path && !block->reached && id < leaks->capacity)
        leaks->by_group[id].reached_late_bytes += block->weight.bytes;
}

static void block_ended(void *context, const struct block *block)
{
    struct leaks *leaks = context;
    leaks->all.samples += block->weight.samples;
    leaks->blocks++;
    series_record(&leaks->births, block->born_us, block->weight.bytes);
    if (!block->died && (block->lost || block->reached))
        add_searched(leaks, block);
    bool young = block->heap == MEMGC_TRACE_MINOR && !block->promoted;
    if (block->unreachable || (young && !block->reached) || block->weight.bytes == 0 ||
        !growth_clock_sees(&leaks->clock, block))
        return;

    group_id id = groups_of_row(leaks->groups, block->row);
    GROW(leaks->by_group, leaks->capacity, id + 1);
    bool is_array = follow_array(leaks, &leaks->by_group[id], block);
    if (!block->died && block->born_us < block->end_us / WARM_UP_PARTS)
        leaks->warm_up_bytes += block->weight.bytes;
    if (!block->died)
        add_survivor(leaks, id, block, is_array);
    else if (!is_collected(block) || block->reached)
        exit_frees_add(&leaks->exit_frees, block);
    else
        flow_add(&leaks->by_group[id].flow, &leaks->clock, block);
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct leaks *leaks = context;
    struct array_block array = {0};
    if (!analysis_is_of_mappings(leaks->groups->analysis))
        rss_trend_follow(&leaks->trend, leaks->groups->analysis, event);
    if (event->kind == MEMGC_TRACE_PAUSE && event->pause.kind == MEMGC_TRACE_PAUSE_MAJOR) {
        leaks->clock.collected_us = event->time_us;
    } else if (event->kind == MEMGC_TRACE_FACT &&
               fact_read_outgrown(event->fact.key, event->fact.text, &array.born_us,
                                  &array.end_us)) {
        array.words = event->fact.number;
        dead_arrays_add(&leaks->replaced_before_window, &array);
    }
}

static void prefer(struct growth *best, const struct growth *other, enum growth_kind kind)
{
    bool is_faster = kind == best->kind && other->bytes_per_second > best->bytes_per_second;
    if (other->weight.bytes > 0 && (kind > best->kind || is_faster)) {
        *best = *other;
        best->kind = kind;
    }
}

/* For a trace that names no allocator: collections without a minor heap mean DEATH_COLLECTED. */
static bool seems_to_die_late(const struct leaks *leaks)
{
    const struct analysis *analysis = leaks->groups->analysis;
    return leaks->clock.collected_us > 0 && !analysis->summary.has_minor_heap &&
           !analysis_fact(analysis, FACT_ALLOCATOR);
}

/* A few allocations, as of a timer, do not make an idle program a working one. */
static uint64_t find_idle_time(const struct leaks *leaks)
{
    const struct series *births = &leaks->births;
    uint64_t idle_us = UINT64_MAX;
    if (leaks->blocks < leaks->clock.file->allocations) /* a filter has hidden some */
        return idle_us;
    double after = 0;
    for (size_t k = births->count; k-- > MAX(births->count / 2, WARM_UP_PARTS);) {
        size_t first = k / WARM_UP_PARTS;
        double before = 0;
        for (size_t i = first; i < k; i++)
            before += births->points[i];
        after += births->points[k];
        if (after / (double)(births->count - k) < IDLE_PACE * before / (double)(k - first))
            idle_us = (uint64_t)k << births->shift;
    }
    return idle_us;
}

static bool is_refuted(const struct leaks *leaks, const struct growth *growth)
{
    uint64_t to_us = growth_clock_end_us(&leaks->clock), from_us = to_us / WARM_UP_PARTS;
    double least_rate =
        growth->bytes_per_second * weight_interval(&growth->weight).low / growth->weight.bytes;
    return rss_trend_refutes(&leaks->trend, leaks->groups->analysis, from_us, to_us,
                             least_rate * (double)(to_us - from_us) / 1e6);
}

static void consult_witness(const struct leaks *leaks, struct outcome *outcome)
{
    struct growth *growth = &outcome->growth;
    if (growth->kind > GROWTH_ENDED && is_refuted(leaks, growth)) {
        growth->kind = growth->kind == GROWTH_LEAK ? GROWTH_LEVEL : GROWTH_NONE;
        outcome->survivors = (struct survivors){0};
    }
    /* A cache that filled late, and then varied by chance, can pass for a small leak. */
    uint64_t to_us = growth_clock_end_us(&leaks->clock);
    if (growth->kind == GROWTH_LEAK &&
        growth->weight.bytes < 2 * ENOUGH_SAMPLES * leaks->clock.file->sample_bytes &&
        rss_trend_levels_off(&leaks->trend, to_us / WARM_UP_PARTS, to_us, growth->weight.bytes))
        growth->kind = GROWTH_FEW_SAMPLES;
    if (outcome->survivors.growth.weight.bytes > 0 && is_refuted(leaks, &outcome->survivors.growth))
        outcome->survivors = (struct survivors){0};
}

/* The sizes of these blocks are exact, so they need no witness. */
static void judge_arrays(const struct leaks *leaks, struct group_blocks *group, struct growth *best)
{
    const struct file_summary *file = leaks->clock.file;
    if (file->allocated_bytes - group->tidied.allocated_bytes < EXIT_ALLOCATED_BYTES) {
        if (group->freed_at_exit_bytes >= group->tidied.growth.weight.bytes)
            growth_add(&group->growing, &group->tidied.growth);
        else
            prefer(best, &group->tidied.growth, GROWTH_TIDIED);
    }
    prefer(best, &group->growing, GROWTH_LEAK);
}

/* Returns no growth unless the group has a pool. Its blocks then leave the flow. */
static struct growth take_pool(const struct leaks *leaks, struct group_blocks *group,
                               const struct rss_growth *resident)
{
    const struct file_summary *file = leaks->clock.file;
    double filled_words = resident->places[PLACE_OLD_PAGES] * 8 / file->info.word_bits;
    struct array_block blocks[POOL_BLOCKS];
    struct array_growth found;
    if (!pool_is_growing(group->kept, filled_words, blocks, &found))
        return (struct growth){0};
    /* The newest block of a pool is much of all that it has. */
    double bytes = blocks[0].sampled_bytes;
    if (bytes < fmax(group->kept_bytes / 4, ENOUGH_SAMPLES * file->sample_bytes))
        return (struct growth){0};
    for (int i = 0; i < POOL_BLOCKS; i++)
        flow_remove(&group->flow, blocks[i].born_us, blocks[i].sampled_bytes);
    const struct weight weight = {.bytes = bytes, .variance = group->flow.sample_variance * bytes};
    return growth_of_array(leaks, &found, &weight);
}

/* An installed program has no line of the user's, so there the site is in the loader itself. */
static bool loads_modules(const struct groups *groups, group_id id, const struct language *language)
{
    if (!language->module_loader || !grouping_is_by_frame(groups->grouping))
        return false;
    const struct frame *frame = &groups->items[id].frame;
    const char *via = groups_via(groups, id);
    char *package = language->package(
        &(struct frame_names){.function = frame->function, .file = frame->file, .module = ""});
    bool loads = (via && strcmp(via, language->module_loader) == 0) ||
                 (package && strcmp(package, language->module_loader) == 0);
    free(package);
    return loads;
}

/* Whether the group is a line that loaded modules as the program started. */
static bool is_import(const struct leaks *leaks, group_id id)
{
    const struct fact *interpreter = analysis_fact(leaks->groups->analysis, FACT_INTERPRETER);
    if (!interpreter || leaks->by_group[id].last_birth_us == 0 ||
        leaks->by_group[id].last_birth_us > LONGEST_IMPORT_US)
        return false;
    return loads_modules(leaks->groups, id, language_named(interpreter->text));
}

static void judge_group(struct leaks *leaks, group_id id, const struct rss_growth *resident)
{
    struct group_blocks *group = &leaks->by_group[id];
    struct outcome outcome = {.file = leaks->all.file_count,
                              .group = id,
                              .freed_at_exit_bytes = group->freed_at_exit_bytes};
    struct growth pool = take_pool(leaks, group, resident);
    outcome.growth = flow_judge(&group->flow, &leaks->clock, &outcome.survivors);
    consult_witness(leaks, &outcome);
    judge_arrays(leaks, group, &outcome.growth);
    if (outcome.growth.kind == GROWTH_LEAK)
        growth_add(&outcome.growth, &pool);
    else
        prefer(&outcome.growth, &pool, GROWTH_LEAK);
    if (is_import(leaks, id)) {
        outcome.growth.kind = outcome.growth.kind == GROWTH_LEAK ? GROWTH_IMPORT : GROWTH_NONE;
        outcome.survivors = (struct survivors){0};
    }
    if (outcome.growth.kind != GROWTH_NONE || outcome.survivors.growth.weight.bytes > 0)
        APPEND(leaks->all.outcomes, leaks->all.outcome_count, leaks->all.outcome_capacity, outcome);
    flow_clear(&group->flow);
    free(group->replaced);
    free(group->kept);
    *group = (struct group_blocks){0};
}

/* A snapshot does not reach an interpreter's own objects. */
static bool can_be_searched(const struct analysis *analysis)
{
    if (analysis_fact(analysis, FACT_PATHS_REFUSED))
        return false;
    const struct fact *fact = analysis_fact(analysis, FACT_ALLOCATOR);
    enum allocator allocator = fact ? allocator_named(fact->text) : ALLOCATOR_UNKNOWN;
    return allocator == ALLOCATOR_MEMGC ||
           (allocator_traits(allocator)->snapshot_heap && !analysis->summary.has_minor_heap &&
            !analysis_fact(analysis, FACT_INTERPRETER));
}

static struct judged_file describe_file(const struct leaks *leaks)
{
    const struct analysis *analysis = leaks->groups->analysis;
    const struct file_summary *file = &analysis->file;
    struct judged_file judged = {
        .pid = file->info.pid,
        .run_start_us = file->info.start_us - file->process->since_run_us,
        .start_us = file->info.start_us,
        .end_us = file->info.start_us + file->now_us,
        .ended_early = file->process->ended_early,
        .is_picked = analysis_has_picked(analysis, file->info.pid),
        .is_attached = leaks->trend.reader.is_attached,
        .allocated = file->allocations > 0,
        .can_be_searched = can_be_searched(analysis),
        .warm_up_bytes = leaks->warm_up_bytes,
        .resident = rss_trend_growth(&leaks->trend, analysis),
    };
    uint64_t from_us = MAX(file->now_us / WARM_UP_PARTS, file->window_us);
    uint64_t to_us = MAX(growth_clock_end_us(&leaks->clock), from_us);
    judged.working_seconds = (double)(to_us - from_us) / 1e6;
    for (group_id id = 0; id < leaks->capacity; id++)
        gains_add_site(&judged.gains, leaks->by_group[id].gained_bytes);
    return judged;
}

static void file_ended(void *context)
{
    struct leaks *leaks = context;
    const struct file_summary *file = leaks->clock.file;
    uint64_t exit_us = exit_frees_finish(&leaks->exit_frees), idle_us = find_idle_time(leaks);
    leaks->clock.worked_us = MIN(exit_us, idle_us);
    for (group_id id = 0; id < leaks->capacity; id++)
        if (is_import(leaks, id))
            leaks->clock.imported_us =
                MAX(leaks->clock.imported_us, leaks->by_group[id].last_birth_us);
    const struct judged_file judged = describe_file(leaks);
    bool dies_late = seems_to_die_late(leaks);
    for (group_id id = 0; id < leaks->capacity; id++) {
        leaks->by_group[id].flow.dies_late |= dies_late;
        judge_group(leaks, id, &judged.resident);
    }
    APPEND(leaks->all.files, leaks->all.file_count, leaks->all.file_capacity, judged);
    if (file->info.rate < 1)
        leaks->all.least_bytes = fmax(leaks->all.least_bytes, ENOUGH_SAMPLES * file->sample_bytes);

    free(leaks->replaced_before_window);
    leaks->replaced_before_window = NULL;
    leaks->clock = (struct growth_clock){.file = file};
    leaks->trend = (struct rss_trend){0};
    leaks->blocks = 0;
    leaks->warm_up_bytes = 0;
    series_clear(&leaks->births);
}

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_ended = block_ended,
                                             .dead_block_searched = dead_block_searched,
                                             .file_ended = file_ended};
    struct leaks *leaks = must_alloc(1, sizeof *leaks);
    leaks->clock.file = &analysis->file;
    leaks->groups = groups;
    leaks->exit_frees = (struct exit_frees){analysis, add_freed, .context = leaks};
    leaks->births = (struct series){.kind = SERIES_TOTAL, .limit = INSTANTS};
    analysis_observe(analysis, &observer, leaks);
    return leaks;
}

void leaks_destroy(struct leaks *leaks)
{
    caller_tally_free(&leaks->all.callers);
    free(leaks->by_group);
    free(leaks->all.searched);
    free(leaks->all.outcomes);
    free(leaks->all.files);
    free(leaks);
}

struct leak_findings leaks_find(const struct leaks *leaks)
{
    return outcomes_add_up(&leaks->all, leaks->groups);
}

struct ranked *leaks_rank_lost(const struct leaks *leaks, size_t *count)
{
    struct ranked *list = must_alloc(leaks->all.searched_capacity, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < leaks->all.searched_capacity; id++)
        if (leaks->all.searched[id].lost.samples > 0)
            list[(*count)++] = (struct ranked){id, leaks->all.searched[id].lost};
    ranked_sort(list, *count, ORDER_BYTES);
    return list;
}
