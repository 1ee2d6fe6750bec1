/* Each process is judged alone, by growth.c and staircase.c. Once all have been read, those that
 * were a lasting part of their run are added up, and the rest are a lesser finding. */
#include "tools/analysis/verdicts/leaks.h"

#include "tools/analysis/verdicts/array_growth.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A steady leak of this many samples is nearly always found. */
enum { ENOUGH_SAMPLES = 30 };
/* A child or the next image starts its trace within this time of the end of the last one. */
enum { HANDOVER_US = 200000 };

/* One group's blocks in the present file. */
struct watched {
    struct flow flow;
    struct staircase *staircase;
    struct growth climbing; /* the arrays that were still growing at the end */
    struct growth tidied;   /* and those that were when freed, since allocation `tidied_after` */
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
    struct run run;
    struct watched *by_group;
    size_t capacity;
    struct staircase *outgrown; /* of any group, from before a flight recorder's window */

    struct searched *searched; /* by group, over all files */
    size_t searched_capacity;
    struct outcome *outcomes; /* in the order of the files */
    size_t outcome_count, outcome_capacity;
    struct lifespan *files;
    size_t file_count, file_capacity;
    double samples;
    double least_bytes;
};

static void follow_array(struct leaks *leaks, struct watched *group, const struct block *block)
{
    const struct file_summary *file = leaks->run.file;
    const struct step step = {block->words, block->born_us, block->end_us};
    bool collected = block->dies_late || block->heap != MEMGC_TRACE_EXTERNAL;
    struct climb climb;
    if (staircase_climbs(group->staircase, leaks->outgrown, &step, collected, &climb)) {
        const struct growth growth = {
            .weight = {.bytes = climb.share * block->weight.bytes,
                       .variance = climb.share * climb.share * block->weight.variance},
            .bytes_per_second = climb.words_per_second * file->info.word_bits / 8,
        };
        if (block->died && group->tidied_after != file->allocations) {
            group->tidied = (struct growth){0};
            group->tidied_after = file->allocations;
        }
        if (!block->died || !collected || block->reached)
            growth_add(block->died ? &group->tidied : &group->climbing, &growth);
    }
    if (block->died)
        staircase_add(&group->staircase, &step);
}

static struct searched searched_of(const struct leaks *leaks, group_id id)
{
    return id < leaks->searched_capacity ? leaks->searched[id] : (struct searched){0};
}

static void add_searched(struct leaks *leaks, const struct block *block)
{
    group_id id = groups_of_row(leaks->groups, block->row);
    leaks->searched =
        must_grow(leaks->searched, &leaks->searched_capacity, id + 1, sizeof *leaks->searched);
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
        !run_sees(&leaks->run, block))
        return;

    group_id id = groups_of_row(leaks->groups, block->row);
    if (id >= leaks->capacity)
        leaks->by_group =
            must_grow(leaks->by_group, &leaks->capacity, id + 1, sizeof *leaks->by_group);
    flow_add(&leaks->by_group[id].flow, &leaks->run, block);
    follow_array(leaks, &leaks->by_group[id], block);
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct leaks *leaks = context;
    struct step step;
    if (event->kind == MEMGC_TRACE_PAUSE && event->pause.kind == MEMGC_TRACE_PAUSE_MAJOR) {
        leaks->run.collected_us = event->time_us;
    } else if (event->kind == MEMGC_TRACE_FACT &&
               fact_read_outgrown(event->fact.key, event->fact.text, &step.born_us, &step.end_us)) {
        step.words = event->fact.number;
        staircase_add(&leaks->outgrown, &step);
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
    return leaks->run.collected_us > 0 && !analysis->summary.has_minor_heap &&
           !analysis_fact(analysis, FACT_ALLOCATOR);
}

static void judge_group(struct leaks *leaks, group_id id)
{
    struct watched *group = &leaks->by_group[id];
    struct outcome outcome = {.file = leaks->file_count, .group = id};
    outcome.growth = flow_judge(&group->flow, &leaks->run, &outcome.survivors);
    prefer(&outcome.growth, &group->climbing, GROWTH_LEAK);
    if (group->tidied_after == leaks->run.file->allocations)
        prefer(&outcome.growth, &group->tidied, GROWTH_TIDIED);
    if (outcome.growth.kind != GROWTH_NONE || outcome.survivors.growth.weight.bytes > 0) {
        leaks->outcomes = must_grow(leaks->outcomes, &leaks->outcome_capacity,
                                    leaks->outcome_count + 1, sizeof outcome);
        leaks->outcomes[leaks->outcome_count++] = outcome;
    }
    flow_clear(&group->flow);
    free(group->staircase);
    *group = (struct watched){0};
}

static void file_ended(void *context)
{
    struct leaks *leaks = context;
    const struct file_summary *file = leaks->run.file;
    bool dies_late = seems_to_die_late(leaks);
    for (group_id id = 0; id < leaks->capacity; id++) {
        leaks->by_group[id].flow.dies_late |= dies_late;
        judge_group(leaks, id);
    }
    free(leaks->outgrown);
    leaks->outgrown = NULL;
    leaks->run = (struct run){.file = file};

    leaks->files =
        must_grow(leaks->files, &leaks->file_capacity, leaks->file_count + 1, sizeof *leaks->files);
    leaks->files[leaks->file_count++] = (struct lifespan){
        .run_start_us = file->info.start_us - file->process->since_run_us,
        .start_us = file->info.start_us,
        .end_us = file->info.start_us + file->now_us,
        .ended_early = file->process->ended_early,
        .allocated = file->allocations > 0,
    };
    if (file->info.rate > 0 && file->info.rate < 1)
        leaks->least_bytes = fmax(leaks->least_bytes,
                                  ENOUGH_SAMPLES * (file->info.word_bits / 8.0) / file->info.rate);
}

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {
        .extra_event = extra_event, .block_ended = block_ended, .file_ended = file_ended};
    struct leaks *leaks = must_alloc(1, sizeof *leaks);
    leaks->run.file = &analysis->file;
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
                         other->start_us <= own->end_us + HANDOVER_US &&
                         other->end_us - other->start_us >= life_us / 10;
        if (took_over || life_us < (other->end_us - own->run_start_us) / 2)
            return false;
    }
    return true;
}

struct tally {
    struct growth growth; /* over the files in which it is of the gravest kind */
    struct survivors survivors;
    size_t files; /* that have survivors */
};

static void tally_outcome(struct tally *tally, const struct outcome *outcome, bool lasting)
{
    enum growth_kind kind = outcome->growth.kind;
    if (!lasting && kind != GROWTH_TIDIED)
        kind = kind == GROWTH_LEAK ? GROWTH_ENDED : GROWTH_NONE;
    if (kind > tally->growth.kind)
        tally->growth = (struct growth){.kind = kind};
    if (kind == tally->growth.kind)
        growth_add(&tally->growth, &outcome->growth);
    if (lasting && outcome->survivors.growth.weight.bytes > 0) {
        survivors_add(&tally->survivors, &outcome->survivors);
        tally->files++;
    }
}

/* Workers may each leak too little to tell, and enough between them. */
static struct growth conclude(const struct tally *tally)
{
    struct growth pooled = tally->survivors.growth;
    pooled.kind = tally->files > 1 ? survivors_judge(&tally->survivors) : GROWTH_NONE;
    bool is_graver =
        pooled.kind > tally->growth.kind ||
        (pooled.kind == tally->growth.kind && pooled.weight.bytes > tally->growth.weight.bytes);
    return is_graver ? pooled : tally->growth;
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (a->growth.kind != b->growth.kind)
        return a->growth.kind > b->growth.kind ? -1 : 1;
    if (a->growth.weight.bytes != b->growth.weight.bytes)
        return a->growth.weight.bytes > b->growth.weight.bytes ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

struct findings leaks_find(const struct leaks *leaks)
{
    struct tally *tallies = must_alloc(leaks->capacity, sizeof *tallies);
    bool lasting = false;
    for (size_t i = 0; i < leaks->outcome_count; i++) {
        const struct outcome *outcome = &leaks->outcomes[i];
        if (i == 0 || outcome->file != outcome[-1].file)
            lasting = is_lasting(leaks, &leaks->files[outcome->file]);
        tally_outcome(&tallies[outcome->group], outcome, lasting);
    }

    struct findings found = {.items = must_alloc(leaks->capacity, sizeof *found.items),
                             .least_bytes = leaks->least_bytes};
    bool unsure = leaks->samples < ENOUGH_SAMPLES;
    for (group_id id = 0; id < leaks->capacity; id++) {
        struct growth growth = conclude(&tallies[id]);
        if (growth.kind != GROWTH_NONE)
            found.items[found.count++] = (struct finding){id, growth, searched_of(leaks, id)};
        found.suspects += growth.kind == GROWTH_LEAK;
        unsure |= growth.kind >= GROWTH_FEW_SAMPLES;
    }
    free(tallies);
    if (found.count > 1)
        qsort(found.items, found.count, sizeof *found.items, compare_findings);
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
    ranked_sort(list, *count);
    return list;
}
