/* Call trees: their direction, depth, order and recursion. */
#include "tools/analysis/call_tree.h"
#include "tests/analysis/script.h"
#include "tests/support/unit.h"
#include "tools/support/memory.h"

#include <stdlib.h>

static struct analysis *analyse(void)
{
    struct analysis *analysis = analysis_create(NULL, ANALYSIS_STACKS);
    script_analyse(analysis, "info 1\n"
                             "type list\n"
                             "malloc 1 1 main,rare\n"
                             "malloc 60 60 main,walk,walk,walk,make\n"
                             "type text\n"
                             "malloc 30 30 main,make\n"
                             "malloc 9 9 ...,deep\n");
    return analysis;
}

static void describe(FILE *out, const struct call_tree *tree, const struct groups *groups,
                     stack_id parent, double least_share)
{
    size_t count;
    struct ranked *list = call_tree_rank(tree, parent, least_share, &count);
    for (size_t i = 0; i < count; i++) {
        const struct group *group = &groups->items[tree->calls.nodes[list[i].group].frame];
        const char *name = group->grouping == GROUP_TYPE ? groups->analysis->rows[group->row].type
                                                         : group->frame.function;
        fprintf(out, "%c%s=%.0f", i ? ' ' : '(', name, list[i].weight.samples);
        describe(out, tree, groups, list[i].group, least_share);
    }
    fputs(count ? ")" : "", out);
    free(list);
}

static const struct shape {
    enum grouping grouping;
    struct tree_options options;
    const char *expected;
} shapes[] = {
    {GROUP_LINE,
     {TREE_CALLEES, MEASURE_ALLOCATED, 64, 0.02},
     "(main=91(walk=60(make=60) make=30) <cut>=9(deep=9))"},
    {GROUP_LINE,
     {TREE_CALLERS, MEASURE_ALLOCATED, 2, 0},
     "(make=90(walk=60 main=30) deep=9(<cut>=9) rare=1(main=1))"},
    {GROUP_LINE, {TREE_CALLERS, MEASURE_LIVE, 3, 0.5}, "(make=90(walk=60(main=60)))"},
    {GROUP_TYPE,
     {TREE_CALLEES, MEASURE_ALLOCATED, 2, 0},
     "(list=61(main=61) text=39(main=30 <cut>=9))"},
    {GROUP_LINE, {TREE_CALLERS, MEASURE_CPU, 8, 0}, ""},
};

START_TEST(a_tree_of_groups_has_the_shape_that_was_asked_for)
{
    const struct shape *shape = &shapes[_i];
    struct analysis *analysis = analyse();
    struct groups groups = {.analysis = analysis, .grouping = shape->grouping};
    struct call_tree tree = {0};
    call_tree_of_groups(&tree, &groups, &shape->options);

    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    describe(out, &tree, &groups, STACK_ROOT, shape->options.least_share);
    fclose(out);
    ck_assert_str_eq(text, shape->expected);
    call_tree_free(&tree);
    groups_free(&groups);
    analysis_destroy(analysis);
}
END_TEST

/* With one label for all frames, a call's number is its depth. */
START_TEST(stacks_with_equal_labels_merge)
{
    struct analysis *analysis = analyse();
    uint32_t *labels = must_alloc(analysis->stacks.frame_count, sizeof *labels);
    struct call_tree tree = {0};
    call_tree_of_stacks(&tree, &analysis->stacks, labels, _i);

    static const stack_id depths[] = {2, 5, 2, 2};
    ck_assert_uint_eq(analysis->row_count, LENGTH_OF(depths));
    for (size_t i = 0; i < LENGTH_OF(depths); i++)
        ck_assert_uint_eq(tree.call_of[analysis->rows[i].stack],
                          _i == RECURSION_KEPT ? depths[i] : 1);
    call_tree_free(&tree);
    free(labels);
    analysis_destroy(analysis);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_tree_of_groups_has_the_shape_that_was_asked_for, 0,
                        LENGTH_OF(shapes));
    tcase_add_loop_test(tests, stacks_with_equal_labels_merge, RECURSION_KEPT,
                        RECURSION_FOLDED + 1);
}
