/* Each process is judged alone, by growth.c and array_growth.c. Once all have been read, those that
 * were a lasting part of their run are added up, and the rest are a lesser finding. */
#include "tools/analysis/verdicts/leaks.h"

#include "tools/analysis/verdicts/array_growth.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>
#include <stdlib.h>

/* A steady leak of this many samples is nearly always found. */
enum { ENOUGH_SAMPLES = 30 };
/* A child or the next image starts its trace within this time of the end of the last one. */
enum { SUCCESSOR_GAP_US = 200000 };

/* One group's blocks in the present file. */
struct group_blocks {
    struct flow flow;
    struct dead_arrays *replaced;
    struct growth growing; /* the arrays that were still growing at the end */
    struct growth tidied;  /* and those that were when freed, since allocation `tidied_after` */
    uint64_t tidied_after;
};

/* What became of one group in one file. */
struct outcome {
    size_t file;
    group_id group;
    struct growth growth;
    struct survivors survivors;
};

/* Times are since the epoch. */
struct lifespan {
    uint64_t run_start_us, start_us, end_us;
    bool ended_early;
    bool allocated;
};

struct leaks {
    struct groups *groups;
    struct growth_clock clock;
    struct group_blocks *by_group;
    size_t capacity;
    struct dead_arrays
        *replaced_before_window; /* of any group, from before a flight recorder's window */

    struct searched *searched; /* by group, over all files */
    size_t searched_capacity;
    struct outcome *outcomes; /* in the order of the files */
    size_t outcome_count, outcome_capacity;
    struct lifespan *files;
    size_t file_count, file_capacity;
    double samples;
    double least_bytes;
};

static void follow_array(struct leaks *leaks, struct group_blocks *group, const struct block *block)
{
    const struct file_summary *file = leaks->clock.file;
    const struct array_block array = {block->words, block->born_us, block->end_us};
    bool collected = block->dies_late || block->heap != MEMGC_TRACE_EXTERNAL;
    struct array_growth found;
    if (array_is_growing(group->replaced, leaks->replaced_before_window, &array, collected,
                         &found)) {
        const struct growth growth = {
            .weight = {.bytes = found.share * block->weight.bytes,
                       .variance = found.share * found.share * block->weight.variance},
            .bytes_per_second = found.words_per_second * file->info.word_bits / 8,
        };
        if (block->died && group->tidied_after != file->allocations) {
            group->tidied = (struct growth){0};
            group->tidied_after = file->allocations;
        }
        if (!block->died || !collected || block->reached)
            growth_add(block->died ? &group->tidied : &group->growing, &growth);
    }
    if (block->died)
        dead_arrays_add(&group->replaced, &array);
}

static struct searched searched_of(const struct leaks *leaks, group_id id)
{
    return id < leaks->searched_capacity ? leaks->searched[id] : (struct searched){0};
}

static void add_searched(struct leaks *leaks, const struct block *block)
{
    group_id id = groups_of_row(leaks->groups, block->row);
    GROW(leaks->searched, leaks->searched_capacity, id + 1);
    weight_add(block->lost ? &leaks->searched[id].lost : &leaks->searched[id].held, &block->weight);
}

static void block_ended(void *context, const struct block *block)
{
    struct leaks *leaks = context;
    leaks->samples += block->weight.samples;
    if (!block->died && (block->lost || block->reached))
        add_searched(leaks, block);
    bool young = block->heap == MEMGC_TRACE_MINOR && !block->promoted;
    if (block->unreachable || (young && !block->reached) || block->weight.bytes == 0 ||
        !growth_clock_sees(&leaks->clock, block))
        return;

    group_id id = groups_of_row(leaks->groups, block->row);
    GROW(leaks->by_group, leaks->capacity, id + 1);
    flow_add(&leaks->by_group[id].flow, &leaks->clock, block);
    follow_array(leaks, &leaks->by_group[id], block);
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct leaks *leaks = context;
    struct array_block array;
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
    if (other->weight.bytes > 0 && kind > best->kind) {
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

static void judge_group(struct leaks *leaks, group_id id)
{
    struct group_blocks *group = &leaks->by_group[id];
    struct outcome outcome = {.file = leaks->file_count, .group = id};
    outcome.growth = flow_judge(&group->flow, &leaks->clock, &outcome.survivors);
    prefer(&outcome.growth, &group->growing, GROWTH_LEAK);
    if (group->tidied_after == leaks->clock.file->allocations)
        prefer(&outcome.growth, &group->tidied, GROWTH_TIDIED);
    if (outcome.growth.kind != GROWTH_NONE || outcome.survivors.growth.weight.bytes > 0)
        APPEND(leaks->outcomes, leaks->outcome_count, leaks->outcome_capacity, outcome);
    flow_clear(&group->flow);
    free(group->replaced);
    *group = (struct group_blocks){0};
}

static void file_ended(void *context)
{
    struct leaks *leaks = context;
    const struct file_summary *file = leaks->clock.file;
    bool dies_late = seems_to_die_late(leaks);
    for (group_id id = 0; id < leaks->capacity; id++) {
        leaks->by_group[id].flow.dies_late |= dies_late;
        judge_group(leaks, id);
    }
    free(leaks->replaced_before_window);
    leaks->replaced_before_window = NULL;
    leaks->clock = (struct growth_clock){.file = file};

    APPEND(leaks->files, leaks->file_count, leaks->file_capacity,
           (struct lifespan){
               .run_start_us = file->info.start_us - file->process->since_run_us,
               .start_us = file->info.start_us,
               .end_us = file->info.start_us + file->now_us,
               .ended_early = file->process->ended_early,
               .allocated = file->allocations > 0,
           });
    if (file->info.rate < 1)
        leaks->least_bytes = fmax(leaks->least_bytes, ENOUGH_SAMPLES * file->sample_bytes);
}

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {
        .extra_event = extra_event, .block_ended = block_ended, .file_ended = file_ended};
    struct leaks *leaks = must_alloc(1, sizeof *leaks);
    leaks->clock.file = &analysis->file;
    leaks->groups = groups;
    analysis_observe(analysis, &observer, leaks);
    return leaks;
}

void leaks_destroy(struct leaks *leaks)
{
    free(leaks->by_group);
    free(leaks->searched);
    free(leaks->outcomes);
    free(leaks->files);
    free(leaks);
}

/* A short process is all warm-up, and its end gives its memory back. One that ended early counts
 * only if it lived for most of the run, and did not leave the work to another as a daemon's parent
 * does. */
static bool is_lasting(const struct leaks *leaks, const struct lifespan *own)
{
    uint64_t life_us = own->end_us - own->start_us;
    if (!own->ended_early)
        return life_us >= (own->end_us - own->run_start_us) / 10 * 3;
    for (const struct lifespan *other = leaks->files; other < leaks->files + leaks->file_count;
         other++) {
        if (other->run_start_us != own->run_start_us)
            continue;
        bool took_over = other->allocated && !other->ended_early &&
                         other->start_us >= own->end_us - life_us / 10 &&
                         other->start_us <= own->end_us + SUCCESSOR_GAP_US &&
                         other->end_us - other->start_us >= life_us / 10;
        if (took_over || life_us < (other->end_us - own->run_start_us) / 2)
            return false;
    }
    return true;
}

struct group_total {
    struct growth growth; /* over the files in which it is of the most severe kind */
    struct survivors survivors;
    size_t files; /* that have survivors */
};

static void add_outcome(struct group_total *total, const struct outcome *outcome, bool lasting)
{
    enum growth_kind kind = outcome->growth.kind;
    if (!lasting && kind != GROWTH_TIDIED)
        kind = kind == GROWTH_LEAK ? GROWTH_ENDED : GROWTH_NONE;
    if (kind > total->growth.kind)
        total->growth = (struct growth){.kind = kind};
    if (kind == total->growth.kind)
        growth_add(&total->growth, &outcome->growth);
    if (lasting && outcome->survivors.growth.weight.bytes > 0) {
        survivors_add(&total->survivors, &outcome->survivors);
        total->files++;
    }
}

/* Workers may each leak too little to tell, and enough between them. */
static struct growth conclude(const struct group_total *total)
{
    struct growth pooled = total->survivors.growth;
    pooled.kind = total->files > 1 ? survivors_judge(&total->survivors) : GROWTH_NONE;
    bool is_worse =
        pooled.kind > total->growth.kind ||
        (pooled.kind == total->growth.kind && pooled.weight.bytes > total->growth.weight.bytes);
    return is_worse ? pooled : total->growth;
}

static int compare_findings(const void *left, const void *right)
{
    const struct leak_finding *a = left, *b = right;
    if (a->growth.kind != b->growth.kind)
        return COMPARE(b->growth.kind, a->growth.kind);
    return COMPARE(b->growth.weight.bytes, a->growth.weight.bytes) ?: COMPARE(a->group, b->group);
}

struct leak_findings leaks_find(const struct leaks *leaks)
{
    struct group_total *totals = must_alloc(leaks->capacity, sizeof *totals);
    bool lasting = false;
    for (size_t i = 0; i < leaks->outcome_count; i++) {
        const struct outcome *outcome = &leaks->outcomes[i];
        if (i == 0 || outcome->file != outcome[-1].file)
            lasting = is_lasting(leaks, &leaks->files[outcome->file]);
        add_outcome(&totals[outcome->group], outcome, lasting);
    }

    struct leak_findings found = {.items = must_alloc(leaks->capacity, sizeof *found.items),
                                  .least_bytes = leaks->least_bytes};
    bool unsure = leaks->samples < ENOUGH_SAMPLES;
    for (group_id id = 0; id < leaks->capacity; id++) {
        struct growth growth = conclude(&totals[id]);
        if (growth.kind != GROWTH_NONE)
            found.items[found.count++] = (struct leak_finding){id, growth, searched_of(leaks, id)};
        found.suspects += growth.kind == GROWTH_LEAK;
        unsure |= growth.kind >= GROWTH_FEW_SAMPLES;
    }
    free(totals);
    SORT(found.items, found.count, compare_findings);
    found.verdict = found.suspects ? LEAKS_SUSPECTED : unsure ? LEAKS_TOO_LITTLE_DATA : LEAKS_NONE;
    return found;
}

struct ranked *leaks_rank_lost(const struct leaks *leaks, size_t *count)
{
    struct ranked *list = must_alloc(leaks->searched_capacity, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < leaks->searched_capacity; id++)
        if (leaks->searched[id].lost.samples > 0)
            list[(*count)++] = (struct ranked){id, leaks->searched[id].lost};
    ranked_sort(list, *count, ORDER_BYTES);
    return list;
}
