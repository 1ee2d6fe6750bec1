#include "tools/analysis/live/run_sum.h"

#include "base/hash.h"
#include "tools/analysis/locator.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* So few frames have few combinations, however long the run. */
enum { FOLDED_DEPTH = 4 };

struct run_sum_row {
    uint32_t in_sum;
    struct weight weights[MEASURE_COUNT];
};

static frame_id copy_frame(struct analysis *sum, const struct analysis *analysis, frame_id id)
{
    const struct frame *frame = &analysis->stacks.frames[id];
    size_t known = sum->stacks.frame_count;
    frame_id copy = stacks_frame(&sum->stacks, frame->function, frame->file, frame->line);
    if (copy == known)
        locator_copy_unnamed(&sum->locator, analysis->locator, frame->function, frame->file);
    return copy;
}

/* A parent comes before its children, so one pass will do. */
static void copy_stacks(struct run_sum *totals, struct run_sum_part *part,
                        const struct analysis *analysis)
{
    const struct stacks *stacks = &analysis->stacks;
    GROW(part->frames, part->frame_capacity, stacks->frame_count + 1);
    for (; part->frame_count < stacks->frame_count; part->frame_count++)
        part->frames[part->frame_count] = copy_frame(&totals->sum, analysis, part->frame_count);
    GROW(part->stacks, part->stack_capacity, stacks->node_count + 1);
    struct stacks *sum = &totals->sum.stacks;
    for (size_t id = MAX(part->stack_count, 1); id < stacks->node_count; id++)
        part->stacks[id] = stacks_push(sum, part->stacks[stacks->nodes[id].parent],
                                       part->frames[stacks->nodes[id].frame]);
    part->stack_count = stacks->node_count;
}

static uint32_t find_row(struct run_sum *totals, stack_id stack, const struct row *source)
{
    struct analysis *sum = &totals->sum;
    uint64_t key =
        totals->keeps_tags ? hash_number(hash_word(stack) + row_tags_hash(source)) : stack;
    uint32_t number = map_get(&totals->rows_by_key, key);
    if (number)
        return number - 1;
    GROW(sum->rows, totals->row_capacity, sum->row_count + 1);
    if (totals->keeps_tags)
        sum->rows[sum->row_count] = row_tags_copy(&totals->tags, source);
    sum->rows[sum->row_count++].stack = stack;
    map_set(&totals->rows_by_key, key, sum->row_count);
    return sum->row_count - 1;
}

static void copy_rows(struct run_sum *totals, struct run_sum_part *part,
                      const struct analysis *analysis)
{
    copy_stacks(totals, part, analysis);
    GROW(part->rows, part->row_capacity, analysis->row_count + 1);
    for (; part->row_count < analysis->row_count; part->row_count++) {
        const struct row *row = &analysis->rows[part->row_count];
        part->rows[part->row_count].in_sum = find_row(totals, part->stacks[row->stack], row);
    }
}

/* Returns whether that changed anything. */
static bool set_weight(struct run_sum *totals, struct run_sum_row *row, enum measure measure,
                       const struct weight *weight)
{
    struct weight *had = &row->weights[measure];
    if (had->samples == weight->samples)
        return false;
    struct weight *sums[] = {&totals->sum.rows[row->in_sum].weights[measure],
                             &totals->sum.summary.weights[measure]};
    for (size_t i = 0; i < LENGTH_OF(sums); i++) {
        /* In this order, since after a restart or a drain the sum may hold less than `had`. */
        weight_add(sums[i], weight);
        weight_subtract(sums[i], had);
    }
    *had = *weight;
    return true;
}

/* Of the processes that share a site, the one whose vote has the clearest lead gives its hints. */
static void copy_hints(struct stacks *stacks, frame_id frame, const struct frame *site)
{
    struct hint *hints = stacks->frames[frame].hints;
    for (int kind = 0; kind < HINT_KINDS; kind++) {
        const struct hint *hint = &site->hints[kind];
        if (hint->lead >= hints[kind].lead)
            hints[kind] = (struct hint){hint->via ? intern_text(&stacks->names, hint->via) : NULL,
                                        hint->lead};
    }
}

static void add_summary(struct summary *sum, const struct summary *now, struct summary *had)
{
    sum->has_minor_heap |= now->has_minor_heap;
    sum->pauses += now->pauses - had->pauses;
    sum->paused_ns += now->paused_ns - had->paused_ns;
    sum->longest_pause_ns = MAX(sum->longest_pause_ns, now->longest_pause_ns);
    sum->drops.samples += now->drops.samples - had->drops.samples;
    sum->drops.cpu_samples += now->drops.cpu_samples - had->drops.cpu_samples;
    sum->drops.other_events += now->drops.other_events - had->drops.other_events;
    *had = *now;
}

void run_sum_update(struct run_sum *totals, struct run_sum_part *part,
                    const struct analysis *analysis, enum run_sum_scope scope)
{
    static const struct weight nothing;
    /* Rows change only with an event, or at the end of the file, which adds to the endings. */
    if (part->events == analysis->file.events && part->scope == scope &&
        part->summary.endings.count == analysis->summary.endings.count)
        return;
    part->events = analysis->file.events;
    part->scope = scope;
    copy_rows(totals, part, analysis);
    for (size_t i = 0; i < part->row_count; i++) {
        const struct row *row = &analysis->rows[i];
        bool changed = false;
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            bool counts = scope >= (measure == MEASURE_LIVE ? SUM_ALL : SUM_ALL_BUT_LIVE);
            changed |= set_weight(totals, &part->rows[i], measure,
                                  counts ? &row->weights[measure] : &nothing);
        }
        if (changed)
            copy_hints(&totals->sum.stacks, part->frames[analysis->stacks.nodes[row->stack].frame],
                       stacks_innermost(&analysis->stacks, row->stack));
    }
    add_summary(&totals->sum.summary, &analysis->summary, &part->summary);
}

void run_sum_retire(struct run_sum *totals, struct run_sum_part *part)
{
    for (size_t i = 0; i < part->row_count; i++)
        set_weight(totals, &part->rows[i], MEASURE_LIVE, &(struct weight){0});
    free(part->frames);
    free(part->stacks);
    free(part->rows);
    *part = (struct run_sum_part){0};
}

void run_sum_restart(struct run_sum *totals, struct run_sum_part *part,
                     const struct analysis *analysis)
{
    run_sum_retire(totals, part);
    copy_rows(totals, part, analysis);
    for (size_t i = 0; i < part->row_count; i++) {
        memcpy(part->rows[i].weights, analysis->rows[i].weights, sizeof part->rows[i].weights);
        part->rows[i].weights[MEASURE_LIVE] = (struct weight){0};
    }
    part->summary = analysis->summary;
}

void run_sum_drain(struct run_sum *totals)
{
    for (size_t i = 0; i < totals->sum.row_count; i++) {
        struct row *row = &totals->sum.rows[i];
        const struct weight live = row->weights[MEASURE_LIVE];
        memset(row->weights, 0, sizeof row->weights);
        row->weights[MEASURE_LIVE] = live;
    }
}

void run_sum_move(struct run_sum *to, struct run_sum_part *part, const struct analysis *analysis)
{
    part->frame_count = part->stack_count = part->row_count = 0;
    copy_rows(to, part, analysis);
    for (size_t i = 0; i < part->row_count; i++)
        weight_add(&to->sum.rows[part->rows[i].in_sum].weights[MEASURE_LIVE],
                   &part->rows[i].weights[MEASURE_LIVE]);
}

/* Returns the stack of `to` that has the innermost `depth` frames of one of `from`. */
static stack_id copy_innermost(struct stacks *to, const struct stacks *from, stack_id stack,
                               int depth)
{
    if (stack == STACK_ROOT || depth == 0)
        return STACK_ROOT;
    stack_id callers = copy_innermost(to, from, from->nodes[stack].parent, depth - 1);
    return stacks_push(to, callers, from->nodes[stack].frame);
}

void run_sum_fold_begin(struct run_sum_fold *fold, struct run_sum *totals)
{
    *fold = (struct run_sum_fold){.old = *totals, .totals = totals};
    const struct analysis *old = &fold->old.sum;
    *totals = (struct run_sum){.sum = {.summary = old->summary, .file = old->file},
                               .keeps_tags = fold->old.keeps_tags};
    struct stacks *stacks = &totals->sum.stacks;
    for (frame_id id = 0; id < old->stacks.frame_count; id++) {
        copy_frame(&totals->sum, old, id);
        copy_hints(stacks, id, &old->stacks.frames[id]);
    }
    fold->new_rows = must_alloc(old->row_count, sizeof *fold->new_rows);
    memset(fold->new_rows, UINT8_MAX, old->row_count * sizeof *fold->new_rows);
}

void run_sum_fold_keep(struct run_sum_fold *fold, struct run_sum_part *part,
                       const struct analysis *analysis)
{
    part->frame_count = part->stack_count = 0;
    copy_stacks(fold->totals, part, analysis);
    for (size_t i = 0; i < part->row_count; i++) {
        uint32_t row =
            find_row(fold->totals, part->stacks[analysis->rows[i].stack], &analysis->rows[i]);
        fold->new_rows[part->rows[i].in_sum] = row;
        part->rows[i].in_sum = row;
    }
}

uint32_t *run_sum_fold_end(struct run_sum_fold *fold)
{
    const struct analysis *old = &fold->old.sum;
    struct analysis *sum = &fold->totals->sum;
    size_t kept = sum->stacks.node_count + sum->row_count;
    for (size_t i = 0; i < old->row_count; i++) {
        const struct row *row = &old->rows[i];
        if (fold->new_rows[i] == UINT32_MAX)
            fold->new_rows[i] =
                find_row(fold->totals,
                         copy_innermost(&sum->stacks, &old->stacks, row->stack, FOLDED_DEPTH), row);
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            weight_add(&sum->rows[fold->new_rows[i]].weights[measure], &row->weights[measure]);
    }
    fold->totals->folded_count = sum->stacks.node_count + sum->row_count - kept;
    run_sum_free(&fold->old);
    return fold->new_rows;
}

void run_sum_free(struct run_sum *totals)
{
    if (totals->sum.locator)
        locator_destroy(totals->sum.locator);
    stacks_free(&totals->sum.stacks);
    free(totals->sum.rows);
    map_free(&totals->rows_by_key);
    row_tags_free(&totals->tags);
}
