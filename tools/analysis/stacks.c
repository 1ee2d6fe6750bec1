#include "tools/analysis/stacks.h"

#include "tools/support/memory.h"

#include <stdlib.h>

/* Three bytes of a trace can add 256 nodes, so a small file could otherwise take all memory. This
 * many take about 1 GiB. */
enum { MAX_NODES = 1 << 26 };

frame_id stacks_frame(struct stacks *stacks, const char *function, const char *file, unsigned line)
{
    struct frame frame = {.function = intern_text(&stacks->names, function),
                          .file = intern_text(&stacks->names, file),
                          .line = line};
    const uint64_t key[] = {(uintptr_t)frame.function, (uintptr_t)frame.file, line};
    frame_id id = intern(&stacks->frame_keys, key, sizeof key);
    if (id == stacks->frame_count)
        APPEND(stacks->frames, stacks->frame_count, stacks->frame_capacity, frame);
    return id;
}

static stack_id add_node(struct stacks *stacks, stack_id parent, frame_id frame)
{
    if (stacks->node_count == stacks->node_capacity) {
        if (stacks->node_count >= MAX_NODES)
            memory_exhausted(must_format(
                "the tree of stacks passes the limit of %d nodes; a flat report has no such "
                "limit, and --from, --to or --hide make the tree smaller",
                MAX_NODES));
        /* Not GROW(), whose zeros would touch pages that may never be used. */
        stacks->node_capacity = stacks->node_capacity ? 2 * stacks->node_capacity : 1024;
        stacks->nodes = must_realloc(stacks->nodes, stacks->node_capacity, sizeof *stacks->nodes);
    }
    stacks->nodes[stacks->node_count] = (struct stack){.parent = parent, .frame = frame};
    return stacks->node_count++;
}

/* Most nodes have one child, which lies next to them in memory. Only the others are hashed. */
stack_id stacks_push(struct stacks *stacks, stack_id parent, frame_id frame)
{
    if (stacks->node_count == 0)
        add_node(stacks, STACK_ROOT, 0);

    stack_id child = stacks->nodes[parent].first_child;
    if (child == STACK_ROOT) {
        child = add_node(stacks, parent, frame);
        stacks->nodes[parent].first_child = child;
    }
    if (stacks->nodes[child].frame == frame)
        return child;

    uint64_t key = (uint64_t)parent << 32 | frame;
    child = map_get(&stacks->later_children, key);
    if (child == STACK_ROOT) {
        child = add_node(stacks, parent, frame);
        map_set(&stacks->later_children, key, child);
    }
    return child;
}

void stacks_free(struct stacks *stacks)
{
    free(stacks->frames);
    free(stacks->nodes);
    interner_free(&stacks->names);
    interner_free(&stacks->frame_keys);
    map_free(&stacks->later_children);
    *stacks = (struct stacks){0};
}
