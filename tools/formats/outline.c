#include "tools/formats/outline.h"

#include "tools/analysis/series.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

/* The page's budget for stacks and cells, and about what each takes there. */
enum { BUDGET_BYTES = 6000000, STACK_BYTES = 8, CELL_BYTES = 38, ORIGIN_BYTES = 16 };

enum { LONGEST_TAIL = 3, MOST_TAGS = 256 };

/* Where there is no room for the lines of all callers, those with less than this share lose theirs.
 */
#define LEAST_SHARE_FOR_LINE 1e-3F

/* The first of these that fits is used. The last is as small as the number of sites allows. */
static const struct detail {
    float least_share; /* a stack with less is rare */
    unsigned tail;     /* the innermost frames that a rare stack keeps */
    unsigned slices;
    unsigned tags; /* of each kind */
} details[] = {
    {0, 0, CELLS_MAX_SLICES, MOST_TAGS},
    {3e-5F, LONGEST_TAIL, CELLS_MAX_SLICES, MOST_TAGS},
    {1e-4F, LONGEST_TAIL, CELLS_MAX_SLICES, MOST_TAGS},
    {3e-4F, LONGEST_TAIL, CELLS_MAX_SLICES, MOST_TAGS},
    {1e-3F, LONGEST_TAIL, CELLS_MAX_SLICES, MOST_TAGS},
    {1e-3F, 1, 128, MOST_TAGS},
    {1e-3F, 1, 64, MOST_TAGS},
    {3e-3F, 1, 64, MOST_TAGS},
    {3e-3F, 1, 32, MOST_TAGS},
    {3e-3F, 1, 32, 16},
    {3e-2F, 1, 32, 16},
    {3e-2F, 1, 8, 4},
    {MEASURE_COUNT + 1, 1, 8, 0},
};

struct outline_source {
    const struct analysis *analysis;
    const struct cells *cells;
    struct stacks stacks; /* with callers merged */
    stack_id *stack_of;   /* by cell */
    float *shares;        /* by stack; see weigh_stacks() */
    /* For each common stack its copy in the outline; for a rare one, that of its last common
     * caller. */
    stack_id *copies;
};

static stack_id push(struct stacks *stacks, stack_id parent, const struct frame *frame)
{
    frame_id id = stacks_frame(stacks, frame->function, frame->file, frame->line);
    memcpy(stacks->frames[id].hints, frame->hints, sizeof frame->hints);
    return stacks_push(stacks, parent, id);
}

/* Survivors are weighed apart from blocks that were live for a while, so that a small leak keeps
 * its stacks beside a large working set. */
static unsigned class_of(const struct cell *cell)
{
    return cell->died >= CELL_LEFT_BEHIND ? cell->measure : MEASURE_COUNT;
}

/* A new array: for each stack with its callees, the sum of its shares of each measure. */
static float *weigh_stacks(const struct outline_source *source, const struct stacks *stacks)
{
    const struct cell *cells = source->cells->items;
    float *shares = must_alloc(stacks->node_count, sizeof *shares);
    double totals[MEASURE_COUNT + 1] = {0};
    for (size_t i = 0; i < source->cells->count; i++)
        totals[class_of(&cells[i])] += cells[i].weight.samples;
    for (size_t i = 0; i < source->cells->count; i++)
        shares[source->stack_of[i]] += cells[i].weight.samples / totals[class_of(&cells[i])];
    for (size_t stack = stacks->node_count; stack-- > STACK_ROOT + 1;)
        shares[stacks->nodes[stack].parent] += shares[stack];
    return shares;
}

/* Folds the recursion of callers, and may merge the rare ones by function. Sites keep their lines.
 */
static void merge_callers(struct outline_source *source)
{
    const struct stacks *whole = &source->analysis->stacks;
    const struct cells *cells = source->cells;
    struct stacks *merged = &source->stacks;
    for (size_t i = 0; i < cells->count; i++)
        source->stack_of[i] = cells->items[i].stack;
    float *shares = weigh_stacks(source, whole);
    bool has_room = whole->node_count * STACK_BYTES + cells->count * CELL_BYTES <= BUDGET_BYTES;

    struct {
        frame_id line, function;
    } *labels = must_alloc(whole->frame_count, sizeof *labels);
    for (frame_id id = 0; id < whole->frame_count; id++) {
        const struct frame *frame = &whole->frames[id];
        labels[id].line = stacks_frame(merged, frame->function, frame->file, frame->line);
        labels[id].function = stacks_frame(merged, frame->function, frame->file, 0);
    }
    stack_id *call_of = must_alloc(whole->node_count, sizeof *call_of);
    for (stack_id stack = STACK_ROOT + 1; stack < whole->node_count; stack++) {
        const struct stack *node = &whole->nodes[stack];
        bool has_line = has_room || shares[stack] >= LEAST_SHARE_FOR_LINE;
        frame_id label = has_line ? labels[node->frame].line : labels[node->frame].function;
        stack_id caller = call_of[node->parent];
        bool folded = caller != STACK_ROOT && merged->nodes[caller].frame == label;
        call_of[stack] = folded ? caller : stacks_push(merged, caller, label);
    }
    free(shares);
    free(labels);

    for (size_t i = 0; i < cells->count; i++) {
        stack_id stack = cells->items[i].stack;
        source->stack_of[i] =
            push(merged, merged->nodes[call_of[stack]].parent, stacks_innermost(whole, stack));
    }
    free(call_of);
}

static bool is_common(const struct outline_source *source, stack_id stack,
                      const struct detail *detail)
{
    return stack == STACK_ROOT || source->shares[stack] > detail->least_share;
}

static stack_id copy_stack(struct outline *outline, const struct outline_source *source,
                           stack_id stack, const struct detail *detail)
{
    const struct frame *tail[LONGEST_TAIL];
    unsigned length = 0;
    for (; length < detail->tail && !is_common(source, stack, detail); length++) {
        tail[length] = stacks_innermost(&source->stacks, stack);
        stack = source->stacks.nodes[stack].parent;
    }

    stack_id copy = source->copies[stack];
    if (!is_common(source, stack, detail)) {
        copy = push(&outline->stacks, copy, &(struct frame){.function = "…", .file = ""});
        outline->elided = true;
    }
    while (length > 0)
        copy = push(&outline->stacks, copy, tail[--length]);
    return copy;
}

static size_t bytes_of(const struct outline *outline)
{
    return outline->stacks.node_count * STACK_BYTES + outline->cells.count * CELL_BYTES +
           outline->tagging.origins.count * ORIGIN_BYTES;
}

/* Gives up as soon as the outline is over budget. */
static bool try_detail(struct outline *outline, const struct outline_source *source,
                       const struct detail *detail, uint64_t end_us, size_t budget_bytes)
{
    const struct stacks *stacks = &source->stacks;
    for (stack_id stack = STACK_ROOT + 1; stack < stacks->node_count; stack++) {
        stack_id copy = source->copies[stacks->nodes[stack].parent];
        if (is_common(source, stack, detail))
            copy = push(&outline->stacks, copy, stacks_innermost(stacks, stack));
        source->copies[stack] = copy;
        if (bytes_of(outline) > budget_bytes)
            return false;
    }

    tagging_make(&outline->tagging, source->analysis, &outline->stacks, detail->tags);
    outline->cells.shift = series_fit(source->cells->shift, detail->slices, end_us);
    for (size_t i = 0; i < source->cells->count; i++) {
        struct cell cell = source->cells->items[i];
        cell_coarsen(&cell, outline->cells.shift - source->cells->shift);
        if (cell.died <= cell.born)
            continue;
        cell.stack = copy_stack(outline, source, source->stack_of[i], detail);
        cell.origin = outline->tagging.by_row[cell.origin];
        cells_add(&outline->cells, &cell);
        if (bytes_of(outline) > budget_bytes)
            return false;
    }
    return true;
}

void outline_make(struct outline *outline, const struct analysis *analysis,
                  const struct cells *cells, uint64_t end_us)
{
    struct outline_source source = {.analysis = analysis,
                                    .cells = cells,
                                    .stack_of = must_alloc(cells->count, sizeof *source.stack_of)};
    merge_callers(&source);
    source.shares = weigh_stacks(&source, &source.stacks);
    source.copies = must_alloc(source.stacks.node_count, sizeof *source.copies);

    *outline = (struct outline){0};
    for (size_t i = 0; i < LENGTH_OF(details); i++) {
        size_t budget_bytes = i + 1 < LENGTH_OF(details) ? BUDGET_BYTES : SIZE_MAX;
        if (try_detail(outline, &source, &details[i], end_us, budget_bytes))
            break;
        outline_free(outline);
    }
    free(source.copies);
    free(source.shares);
    free(source.stack_of);
    stacks_free(&source.stacks);
}

void outline_free(struct outline *outline)
{
    stacks_free(&outline->stacks);
    tagging_free(&outline->tagging);
    cells_free(&outline->cells);
    outline->elided = false;
}
