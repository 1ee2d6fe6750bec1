#include "tools/analysis/tally.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct tally_row {
    uint32_t in_sum;
    struct weight weights[MEASURE_COUNT];
};

static frame_id copy_frame(struct stacks *stacks, const struct frame *frame)
{
    return stacks_frame(stacks, frame->function, frame->file, frame->line);
}

/* A parent comes before its children, so one pass will do. */
static void copy_stacks(struct tally *tally, struct tally_part *part, const struct stacks *stacks)
{
    part->stacks =
        must_grow(part->stacks, &part->stack_capacity, stacks->node_count + 1, sizeof(stack_id));
    struct stacks *sum = &tally->sum.stacks;
    for (size_t id = MAX(part->stack_count, 1); id < stacks->node_count; id++)
        part->stacks[id] = stacks_push(sum, part->stacks[stacks->nodes[id].parent],
                                       copy_frame(sum, stacks_innermost(stacks, id)));
    part->stack_count = stacks->node_count;
}

static uint32_t find_row(struct tally *tally, stack_id stack)
{
    struct analysis *sum = &tally->sum;
    uint32_t number = map_get(&tally->rows_by_stack, stack);
    if (number)
        return number - 1;
    sum->rows = must_grow(sum->rows, &tally->row_capacity, sum->row_count + 1, sizeof *sum->rows);
    sum->rows[sum->row_count++].stack = stack;
    map_set(&tally->rows_by_stack, stack, sum->row_count);
    return sum->row_count - 1;
}

static void copy_rows(struct tally *tally, struct tally_part *part, const struct analysis *analysis)
{
    copy_stacks(tally, part, &analysis->stacks);
    part->rows =
        must_grow(part->rows, &part->row_capacity, analysis->row_count + 1, sizeof *part->rows);
    for (; part->row_count < analysis->row_count; part->row_count++)
        part->rows[part->row_count].in_sum =
            find_row(tally, part->stacks[analysis->rows[part->row_count].stack]);
}

/* Returns whether that changed anything. */
static bool set_weight(struct tally *tally, struct tally_row *row, enum measure measure,
                       const struct weight *weight)
{
    struct weight *had = &row->weights[measure];
    if (had->samples == weight->samples)
        return false;
    struct weight *sums[] = {&tally->sum.rows[row->in_sum].weights[measure],
                             &tally->sum.summary.weights[measure]};
    for (size_t i = 0; i < LENGTH_OF(sums); i++) {
        weight_subtract(sums[i], had);
        weight_add(sums[i], weight);
    }
    *had = *weight;
    return true;
}

/* Of the processes that share a site, the one that is surest gives its hints. */
static void copy_hints(struct stacks *stacks, stack_id stack, const struct frame *site)
{
    struct hint *hints = stacks->frames[stacks->nodes[stack].frame].hints;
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

void tally_update(struct tally *tally, struct tally_part *part, const struct analysis *analysis,
                  enum tally_scope scope)
{
    static const struct weight nothing;
    copy_rows(tally, part, analysis);
    for (size_t i = 0; i < part->row_count; i++) {
        const struct row *row = &analysis->rows[i];
        bool changed = false;
        for (int measure = 0; measure < MEASURE_COUNT; measure++) {
            bool counts = scope >= (measure == MEASURE_LIVE ? TALLY_ALL : TALLY_ALL_BUT_LIVE);
            changed |= set_weight(tally, &part->rows[i], measure,
                                  counts ? &row->weights[measure] : &nothing);
        }
        if (changed)
            copy_hints(&tally->sum.stacks, part->stacks[row->stack],
                       stacks_innermost(&analysis->stacks, row->stack));
    }
    add_summary(&tally->sum.summary, &analysis->summary, &part->summary);
}

void tally_retire(struct tally *tally, struct tally_part *part)
{
    for (size_t i = 0; i < part->row_count; i++)
        set_weight(tally, &part->rows[i], MEASURE_LIVE, &(struct weight){0});
    free(part->stacks);
    free(part->rows);
    *part = (struct tally_part){0};
}

void tally_restart(struct tally *tally, struct tally_part *part, const struct analysis *analysis)
{
    tally_retire(tally, part);
    copy_rows(tally, part, analysis);
    for (size_t i = 0; i < part->row_count; i++) {
        memcpy(part->rows[i].weights, analysis->rows[i].weights, sizeof part->rows[i].weights);
        part->rows[i].weights[MEASURE_LIVE] = (struct weight){0};
    }
    part->summary = analysis->summary;
}

void tally_free(struct tally *tally)
{
    stacks_free(&tally->sum.stacks);
    free(tally->sum.rows);
    map_free(&tally->rows_by_stack);
}
