#include "tools/commands/report/tree.h"

#include "tools/commands/view/view.h"
#include "tools/support/memory.h"

#include <string.h>
#include <sys/param.h>

struct branch {
    struct weight weight;
    stack_id first_child;
    stack_id next_sibling;
};

/* The rows' stacks, merged again after grouping. `shape` has a group where a stack has a frame. */
struct tree {
    struct groups *groups;
    const struct tree_options *options;
    struct stacks shape;
    struct branch *branches; /* by node of `shape` */
    size_t branch_capacity;
    group_id *path;
    size_t path_capacity;
};

/* Leaves the row's groups in `path`, innermost first, with direct recursion folded. */
static size_t trace_path(struct tree *tree, const struct row *row)
{
    const struct stack *nodes = tree->groups->analysis->stacks.nodes;
    size_t most = tree->options->direction == TREE_CALLERS ? tree->options->depth : SIZE_MAX;
    size_t length = 0;
    for (stack_id at = row->stack; at != STACK_ROOT && length < most; at = nodes[at].parent) {
        group_id group = groups_of_frame(tree->groups, nodes[at].frame);
        if (length > 0 && tree->path[length - 1] == group)
            continue;
        if (length == tree->path_capacity)
            tree->path = must_grow(tree->path, &tree->path_capacity, length + 1, sizeof group);
        tree->path[length++] = group;
    }
    return length;
}

static stack_id extend(struct tree *tree, stack_id parent, group_id group,
                       const struct weight *weight)
{
    stack_id node = stacks_push(&tree->shape, parent, group);
    tree->branches =
        must_grow(tree->branches, &tree->branch_capacity, node + 1, sizeof *tree->branches);
    struct branch *branch = &tree->branches[node];
    if (branch->weight.samples == 0) {
        branch->next_sibling = tree->branches[parent].first_child;
        tree->branches[parent].first_child = node;
    }
    weight_add(&branch->weight, weight);
    return node;
}

static struct tree build(struct groups *groups, const struct tree_options *options)
{
    struct tree tree = {.groups = groups, .options = options};
    tree.branches = must_grow(NULL, &tree.branch_capacity, 1, sizeof *tree.branches);
    for (uint32_t index = 0; index < groups->analysis->row_count; index++) {
        const struct row *row = &groups->analysis->rows[index];
        const struct weight *weight = &row->weights[options->measure];
        if (weight->samples == 0)
            continue;
        weight_add(&tree.branches[STACK_ROOT].weight, weight);

        stack_id node = STACK_ROOT;
        if (!grouping_is_by_frame(groups->grouping))
            node = extend(&tree, node, groups_of_row(groups, index), weight);
        size_t room = options->depth - (node != STACK_ROOT);
        size_t length = trace_path(&tree, row);
        for (size_t i = 0; i < MIN(length, room); i++)
            node =
                extend(&tree, node,
                       tree.path[options->direction == TREE_CALLERS ? i : length - 1 - i], weight);
    }
    return tree;
}

static void tree_free(struct tree *tree)
{
    stacks_free(&tree->shape);
    free(tree->branches);
    free(tree->path);
}

/* A new list of the children that are large enough to show. Its `group` members are nodes. */
static struct ranked *rank_children(const struct tree *tree, stack_id parent, size_t *count)
{
    double least = tree->options->least_share * tree->branches[STACK_ROOT].weight.bytes;
    struct ranked *list = NULL;
    size_t capacity = 0;
    *count = 0;
    for (stack_id node = tree->branches[parent].first_child; node != STACK_ROOT;
         node = tree->branches[node].next_sibling) {
        if (tree->branches[node].weight.bytes >= least) {
            list = must_grow(list, &capacity, *count + 1, sizeof *list);
            list[(*count)++] = (struct ranked){node, tree->branches[node].weight};
        }
    }
    ranked_sort(list, *count);
    return list;
}

/* An only child stands under its parent, so that long chains do not run off the page. */
static void print_children(const struct tree *tree, stack_id parent, const char *margin,
                           int margin_columns)
{
    size_t count;
    struct ranked *list = rank_children(tree, parent, &count);
    bool top = parent == STACK_ROOT;
    bool forks = !top && count > 1;
    bool indents = top && tree->options->direction == TREE_CALLERS;
    for (size_t i = 0; i < count; i++) {
        const struct weight *weight = &list[i].weight;
        bool last = i + 1 == count;
        if (top && i > 0)
            putchar('\n');
        int used = printf("%10s %s %6s  ", view_amount(tree->options->measure, weight->bytes).text,
                          view_error(weight).text,
                          human_percent(weight->bytes / tree->branches[0].weight.bytes).text);
        printf("%s%s", margin, !forks ? "" : last ? "└ " : "├ ");
        groups_print(tree->groups, tree->shape.nodes[list[i].group].frame,
                     used + margin_columns + 2 * forks);

        const char *added = forks && !last ? "│ " : forks || indents ? "  " : "";
        char *inner = must_format("%s%s", margin, added);
        print_children(tree, list[i].group, inner, margin_columns + (*added ? 2 : 0));
        free(inner);
    }
    free(list);
}

void tree_print(struct groups *groups, const struct tree_options *options)
{
    struct tree tree = build(groups, options);
    view_heading("%s, %s", view_measure_name(options->measure),
                 options->direction == TREE_CALLERS ? "each line called by the one below it"
                                                    : "each line calling the ones below it");
    print_children(&tree, STACK_ROOT, "", 0);
    view_dim_line(
        "Branches under %g%% and levels past %zu are left out: see --min-share and --depth.",
        100 * options->least_share, options->depth);
    tree_free(&tree);
}

static json_t *children_json(const struct tree *tree, stack_id parent)
{
    size_t count;
    struct ranked *list = rank_children(tree, parent, &count);
    json_t *children = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *child = groups_json(tree->groups, tree->shape.nodes[list[i].group].frame);
        view_json_weight(child, tree->options->measure, &list[i].weight);
        json_object_set_new(child, "children", children_json(tree, list[i].group));
        json_array_append_new(children, child);
    }
    free(list);
    return children;
}

json_t *tree_json(struct groups *groups, const struct tree_options *options)
{
    struct tree tree = build(groups, options);
    json_t *json = children_json(&tree, STACK_ROOT);
    tree_free(&tree);
    return json;
}
