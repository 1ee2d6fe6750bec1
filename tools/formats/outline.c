#include "tools/formats/outline.h"

#include "tools/analysis/call_tree.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

/* The page's budget for stacks and cells, and about what each takes there. */
enum { BUDGET_BYTES = 6000000, STACK_BYTES = 8, CELL_BYTES = 38 };

enum { LONGEST_TAIL = 3 };

/* The first of these that fits is used. The last is as small as the number of sites allows. */
static const struct detail {
    float least_share; /* a stack with less is rare */
    unsigned tail;     /* the innermost frames that a rare stack keeps */
    unsigned slices;
} details[] = {
    {0, 0, CELLS_MAX_SLICES},
    {3e-5F, LONGEST_TAIL, CELLS_MAX_SLICES},
    {1e-4F, LONGEST_TAIL, CELLS_MAX_SLICES},
    {3e-4F, LONGEST_TAIL, CELLS_MAX_SLICES},
    {1e-3F, LONGEST_TAIL, CELLS_MAX_SLICES},
    {1e-3F, 1, 128},
    {1e-3F, 1, 64},
    {3e-3F, 1, 64},
    {3e-3F, 1, 32},
    {3e-2F, 1, 32},
    {3e-2F, 1, 8},
    {MEASURE_COUNT + 1, 1, 8},
};

struct source {
    const struct stacks *stacks;
    const struct cells *cells;
    /* For each stack with its callees, the sum of its shares of each measure. */
    float *shares;
    /* For each common stack its copy in the outline; for a rare one, that of its last common
     * caller. */
    stack_id *copies;
};

static stack_id push(struct outline *outline, stack_id parent, const struct frame *frame)
{
    frame_id id = stacks_frame(&outline->stacks, frame->function, frame->file, frame->line);
    memcpy(outline->stacks.frames[id].hints, frame->hints, sizeof frame->hints);
    return stacks_push(&outline->stacks, parent, id);
}

/* Folds the recursion of callers. A site keeps its line, and so do callers if there is room for
 * every stack. Otherwise they are merged by function. */
static void merge_callers(struct outline *merged, const struct stacks *stacks,
                          const struct cells *cells)
{
    bool has_room = stacks->node_count * STACK_BYTES + cells->count * CELL_BYTES <= BUDGET_BYTES;
    struct call_tree tree = {0};
    frame_id *functions = must_alloc(stacks->frame_count, sizeof *functions);
    for (frame_id id = 0; id < stacks->frame_count; id++) {
        const struct frame *frame = &stacks->frames[id];
        functions[id] =
            stacks_frame(&tree.calls, frame->function, frame->file, has_room ? frame->line : 0);
    }
    call_tree_of_stacks(&tree, stacks, functions, RECURSION_FOLDED);
    merged->stacks = tree.calls;
    tree.calls = (struct stacks){0};

    merged->cells.shift = cells->shift;
    for (size_t i = 0; i < cells->count; i++) {
        struct cell cell = cells->items[i];
        stack_id above = merged->stacks.nodes[tree.call_of[cell.stack]].parent;
        cell.stack = push(merged, above, stacks_innermost(stacks, cell.stack));
        cells_add(&merged->cells, &cell);
    }
    call_tree_free(&tree);
    free(functions);
}

/* Survivors are weighed apart from blocks that were live for a while, so that a small leak keeps
 * its stacks beside a large working set. */
static unsigned class_of(const struct cell *cell)
{
    return cell->died == CELL_SURVIVED ? cell->measure : MEASURE_COUNT;
}

static void weigh_stacks(struct source *source)
{
    const struct cell *cells = source->cells->items;
    double totals[MEASURE_COUNT + 1] = {0};
    for (size_t i = 0; i < source->cells->count; i++)
        totals[class_of(&cells[i])] += cells[i].weight.samples;
    for (size_t i = 0; i < source->cells->count; i++)
        source->shares[cells[i].stack] += cells[i].weight.samples / totals[class_of(&cells[i])];
    for (size_t stack = source->stacks->node_count; stack-- > STACK_ROOT + 1;)
        source->shares[source->stacks->nodes[stack].parent] += source->shares[stack];
}

static bool is_common(const struct source *source, stack_id stack, const struct detail *detail)
{
    return stack == STACK_ROOT || source->shares[stack] > detail->least_share;
}

static stack_id copy_stack(struct outline *outline, const struct source *source, stack_id stack,
                           const struct detail *detail)
{
    const struct frame *tail[LONGEST_TAIL];
    unsigned length = 0;
    for (; length < detail->tail && !is_common(source, stack, detail); length++) {
        tail[length] = stacks_innermost(source->stacks, stack);
        stack = source->stacks->nodes[stack].parent;
    }

    stack_id copy = source->copies[stack];
    if (!is_common(source, stack, detail)) {
        copy = push(outline, copy, &(struct frame){.function = "…", .file = ""});
        outline->elided = true;
    }
    while (length > 0)
        copy = push(outline, copy, tail[--length]);
    return copy;
}

static size_t bytes_of(const struct outline *outline)
{
    return outline->stacks.node_count * STACK_BYTES + outline->cells.count * CELL_BYTES;
}

/* Gives up as soon as the outline is over budget. */
static bool try_detail(struct outline *outline, const struct source *source,
                       const struct detail *detail, size_t budget_bytes)
{
    const struct stacks *stacks = source->stacks;
    for (stack_id stack = STACK_ROOT + 1; stack < stacks->node_count; stack++) {
        stack_id copy = source->copies[stacks->nodes[stack].parent];
        if (is_common(source, stack, detail))
            copy = push(outline, copy, stacks_innermost(stacks, stack));
        source->copies[stack] = copy;
        if (bytes_of(outline) > budget_bytes)
            return false;
    }

    outline->cells.shift = source->cells->shift;
    for (size_t i = 0; i < source->cells->count; i++) {
        struct cell cell = source->cells->items[i];
        cell.stack = copy_stack(outline, source, cell.stack, detail);
        cells_add(&outline->cells, &cell);
        if (bytes_of(outline) > budget_bytes)
            return false;
    }
    return true;
}

void outline_make(struct outline *outline, const struct stacks *stacks, const struct cells *cells,
                  uint64_t end_us)
{
    struct outline whole = {0};
    merge_callers(&whole, stacks, cells);
    struct source source = {
        .stacks = &whole.stacks,
        .cells = &whole.cells,
        .shares = must_alloc(whole.stacks.node_count, sizeof *source.shares),
        .copies = must_alloc(whole.stacks.node_count, sizeof *source.copies),
    };
    weigh_stacks(&source);

    *outline = (struct outline){0};
    for (size_t i = 0; i < LENGTH_OF(details); i++) {
        size_t budget_bytes = i + 1 < LENGTH_OF(details) ? BUDGET_BYTES : SIZE_MAX;
        cells_reach(&whole.cells, end_us, details[i].slices);
        if (try_detail(outline, &source, &details[i], budget_bytes))
            break;
        outline_free(outline);
    }
    free(source.copies);
    free(source.shares);
    outline_free(&whole);
}

void outline_free(struct outline *outline)
{
    stacks_free(&outline->stacks);
    cells_free(&outline->cells);
    outline->elided = false;
}
