#include "tools/analysis/verdicts/callers.h"

#include "tools/support/memory.h"

#include <stdlib.h>

struct tallied_stack {
    group_id group;
    stack_id stack;
    double bytes;
};

void caller_tally_add(struct caller_tally *tally, group_id group, const struct block *block)
{
    uint64_t key = (uint64_t)group << 32 | block->stack;
    uint32_t number = map_get(&tally->by_stack, key);
    if (!number) {
        APPEND(tally->items, tally->count, tally->capacity,
               (struct tallied_stack){group, block->stack, 0});
        map_set(&tally->by_stack, key, number = tally->count);
    }
    tally->items[number - 1].bytes += block->weight.bytes;
}

void caller_tally_free(struct caller_tally *tally)
{
    free(tally->items);
    map_free(&tally->by_stack);
}

/* Moves each stack to its caller, past any direct recursion, and keeps those that have one. */
static size_t step_out(struct tallied_stack *list, size_t count, const struct stacks *stacks)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        stack_id stack = list[i].stack;
        const char *function = stacks_innermost(stacks, stack)->function;
        while (stack != STACK_ROOT && stacks_innermost(stacks, stack)->function == function)
            stack = stacks->nodes[stack].parent;
        if (stack != STACK_ROOT)
            list[kept++] = (struct tallied_stack){list[i].group, stack, list[i].bytes};
    }
    return kept;
}

static frame_id heaviest_frame(const struct tallied_stack *list, size_t count,
                               const struct stacks *stacks)
{
    double *bytes = must_alloc(stacks->frame_count, sizeof *bytes);
    frame_id best = stacks->nodes[list->stack].frame;
    for (size_t i = 0; i < count; i++) {
        frame_id frame = stacks->nodes[list[i].stack].frame;
        bytes[frame] += list[i].bytes;
        best = bytes[frame] > bytes[best] ? frame : best;
    }
    free(bytes);
    return best;
}

struct callers caller_tally_find(const struct caller_tally *tally, const struct stacks *stacks,
                                 group_id group)
{
    struct tallied_stack *list = must_alloc(tally->count, sizeof *list);
    size_t count = 0;
    for (size_t i = 0; i < tally->count; i++)
        if (tally->items[i].group == group)
            list[count++] = tally->items[i];

    struct callers callers = {0};
    while (callers.count < MOST_CALLERS && (count = step_out(list, count, stacks)) > 0) {
        frame_id frame = callers.frames[callers.count++] = heaviest_frame(list, count, stacks);
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (stacks->nodes[list[i].stack].frame == frame)
                list[kept++] = list[i];
        count = kept;
    }
    free(list);
    return callers;
}
