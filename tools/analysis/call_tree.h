/* Stacks merged again, with a label of the view's choice in the place of each frame. */
#ifndef TOOLS_ANALYSIS_CALL_TREE_H
#define TOOLS_ANALYSIS_CALL_TREE_H

#include "tools/analysis/groups.h"

/* A zeroed struct is an empty one. */
struct call_tree {
    struct stacks calls;     /* a node's `frame` is its label */
    stack_id *next_siblings; /* by call: from a first child through the rest, to STACK_ROOT */
    stack_id *call_of;       /* by stack; from call_tree_of_stacks() */
    struct weight *weights;  /* by call, with all below it; from call_tree_of_groups() */
    enum order order;        /* that of the groups; shares are in its unit too */
};

/* Whether a label that calls itself is one call. */
enum recursion { RECURSION_KEPT, RECURSION_FOLDED };

/* Merges every stack, from its outermost frame down. `labels` is by frame. */
void call_tree_of_stacks(struct call_tree *tree, const struct stacks *stacks,
                         const uint32_t *labels, enum recursion recursion);

enum tree_direction { TREE_CALLERS, TREE_CALLEES };

struct tree_options {
    enum tree_direction direction;
    enum measure measure;
    size_t depth;
    double least_share; /* smaller branches are left out */
};

/* Merges and weighs the rows that have samples. Labels are groups, and recursion is folded. A
 * grouping that is not by frame makes the top level. The analysis must have kept whole stacks. */
void call_tree_of_groups(struct call_tree *tree, struct groups *groups,
                         const struct tree_options *options);
/* A new list of a weighed call's children, largest first. Its `group` members are calls. */
struct ranked *call_tree_rank(const struct call_tree *tree, stack_id parent, double least_share,
                              size_t *count);
void call_tree_free(struct call_tree *tree);

static inline stack_id call_tree_first_child(const struct call_tree *tree, stack_id call)
{
    return tree->calls.nodes ? tree->calls.nodes[call].first_child : STACK_ROOT;
}

#endif
