#include "tools/analysis/call_tree.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

static void link_siblings(struct call_tree *tree)
{
    const struct stack *calls = tree->calls.nodes;
    tree->next_siblings = must_alloc(tree->calls.node_count, sizeof *tree->next_siblings);
    for (stack_id call = STACK_ROOT + 1; call < tree->calls.node_count; call++) {
        stack_id first = calls[calls[call].parent].first_child;
        if (call != first) {
            tree->next_siblings[call] = tree->next_siblings[first];
            tree->next_siblings[first] = call;
        }
    }
}

void call_tree_of_stacks(struct call_tree *tree, const struct stacks *stacks,
                         const uint32_t *labels, enum recursion recursion)
{
    stack_id *call_of = tree->call_of = must_alloc(stacks->node_count, sizeof *call_of);
    for (stack_id stack = STACK_ROOT + 1; stack < stacks->node_count; stack++) {
        const struct stack *node = &stacks->nodes[stack];
        stack_id caller = call_of[node->parent];
        uint32_t label = labels[node->frame];
        bool folded = recursion == RECURSION_FOLDED && caller != STACK_ROOT &&
                      tree->calls.nodes[caller].frame == label;
        call_of[stack] = folded ? caller : stacks_push(&tree->calls, caller, label);
    }
    link_siblings(tree);
}

struct group_path {
    group_id *groups;
    size_t length;
    size_t capacity;
};

/* Takes up to `most` of a stack's groups, innermost first. A recursion counts as one. */
static void trace_path(struct group_path *path, struct groups *groups, stack_id stack, size_t most)
{
    const struct stack *nodes = groups->analysis->stacks.nodes;
    for (path->length = 0; stack != STACK_ROOT && path->length < most;
         stack = nodes[stack].parent) {
        group_id group = groups_of_frame(groups, nodes[stack].frame);
        if (path->length > 0 && path->groups[path->length - 1] == group)
            continue;
        APPEND(path->groups, path->length, path->capacity, group);
    }
}

void call_tree_of_groups(struct call_tree *tree, struct groups *groups,
                         const struct tree_options *options)
{
    bool up = options->direction == TREE_CALLERS;
    size_t top_levels = !grouping_is_by_frame(groups->grouping);
    struct group_path path = {0};
    tree->order = groups->order;
    size_t capacity = 0;
    tree->weights = must_grow(NULL, &capacity, 1, sizeof *tree->weights);
    for (uint32_t index = 0; index < groups->analysis->row_count; index++) {
        const struct row *row = &groups->analysis->rows[index];
        const struct weight *weight = &row->weights[options->measure];
        if (weight->samples == 0)
            continue;
        trace_path(&path, groups, row->stack, up ? options->depth : SIZE_MAX);
        size_t levels = MIN(top_levels + path.length, options->depth);
        GROW(tree->weights, capacity, tree->calls.node_count + levels + 1);

        stack_id call = STACK_ROOT;
        weight_add(&tree->weights[call], weight);
        for (size_t level = 0; level < levels; level++) {
            size_t i = level - top_levels;
            group_id group = level < top_levels ? groups_of_row(groups, index)
                                                : path.groups[up ? i : path.length - 1 - i];
            call = stacks_push(&tree->calls, call, group);
            weight_add(&tree->weights[call], weight);
        }
    }
    free(path.groups);
    link_siblings(tree);
}

struct ranked *call_tree_rank(const struct call_tree *tree, stack_id parent, double least_share,
                              size_t *count)
{
    struct ranked *list = NULL;
    size_t capacity = 0;
    double least = least_share * order_amount(tree->order, &tree->weights[STACK_ROOT]);
    *count = 0;
    for (stack_id call = call_tree_first_child(tree, parent); call;
         call = tree->next_siblings[call]) {
        if (order_amount(tree->order, &tree->weights[call]) >= least)
            APPEND(list, *count, capacity, (struct ranked){call, tree->weights[call]});
    }
    ranked_sort(list, *count, tree->order);
    return list;
}

void call_tree_free(struct call_tree *tree)
{
    stacks_free(&tree->calls);
    free(tree->next_siblings);
    free(tree->call_of);
    free(tree->weights);
}
