/* A report as a tree of callers or of callees. */
#include "tools/commands/report/sections.h"

#include "tools/support/memory.h"

struct tree {
    struct groups *groups;
    const struct tree_options *options;
    struct call_tree merged;
};

/* Returns the width of what it printed. */
static int print_amount(const struct tree *tree, const struct weight *weight)
{
    enum order order = tree->groups->order;
    double share =
        order_amount(order, weight) / order_amount(order, &tree->merged.weights[STACK_ROOT]);
    int used = printf("%10s %s ", view_amount(tree->options->measure, weight->bytes).text,
                      view_error(weight).text);
    if (order == ORDER_OBJECTS)
        used += printf("%7s objects ", human_count(weight->objects).text);
    return used + printf("%6s  ", human_percent(share).text);
}

/* An only child stands under its parent, so that long chains do not run off the page. */
static void print_children(const struct tree *tree, stack_id parent, const char *margin,
                           int margin_columns)
{
    size_t count;
    struct ranked *list = call_tree_rank(&tree->merged, parent, tree->options->least_share, &count);
    bool top = parent == STACK_ROOT;
    bool forks = !top && count > 1;
    bool indents = top && tree->options->direction == TREE_CALLERS;
    for (size_t i = 0; i < count; i++) {
        const struct weight *weight = &list[i].weight;
        bool last = i + 1 == count;
        if (top && i > 0)
            putchar('\n');
        int used = print_amount(tree, weight);
        printf("%s%s", margin, !forks ? "" : last ? "└ " : "├ ");
        bool is_site = tree->options->direction == TREE_CALLERS
                           ? top
                           : call_tree_first_child(&tree->merged, list[i].group) == STACK_ROOT;
        (is_site ? groups_print
                 : groups_print_caller)(tree->groups, tree->merged.calls.nodes[list[i].group].frame,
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
    struct tree tree = {.groups = groups, .options = options};
    call_tree_of_groups(&tree.merged, groups, options);
    view_heading("%s, %s", view_measure_name(options->measure),
                 options->direction == TREE_CALLERS ? "each line called by the one below it"
                                                    : "each line calling the ones below it");
    print_children(&tree, STACK_ROOT, "", 0);
    view_dim_line(
        "Branches under %g%% and levels past %zu are left out: see --min-share and --depth.",
        100 * options->least_share, options->depth);
    call_tree_free(&tree.merged);
}

static json_t *children_json(const struct tree *tree, stack_id parent)
{
    size_t count;
    struct ranked *list = call_tree_rank(&tree->merged, parent, tree->options->least_share, &count);
    json_t *children = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *child = groups_json(tree->groups, tree->merged.calls.nodes[list[i].group].frame);
        view_json_weight(child, tree->options->measure, &list[i].weight);
        json_object_set_new(child, "children", children_json(tree, list[i].group));
        json_array_append_new(children, child);
    }
    free(list);
    return children;
}

json_t *tree_json(struct groups *groups, const struct tree_options *options)
{
    struct tree tree = {.groups = groups, .options = options};
    call_tree_of_groups(&tree.merged, groups, options);
    json_t *json = children_json(&tree, STACK_ROOT);
    call_tree_free(&tree.merged);
    return json;
}
