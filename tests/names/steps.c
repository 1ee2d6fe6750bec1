/* How paths are folded, merged, written and read, and how they become holders. */
#include "base/path_notation.h"
#include "tests/support/unit.h"
#include "tools/paths/holder_tree.h"
#include "tools/paths/names/step_text.h"

#include <stdio.h>

static struct steps steps;
static struct interner words, routes;

struct walker {
    uint32_t step;
    struct run run;
};

static const char *word(const char *text)
{
    return text ? intern_text(&words, text) : NULL;
}

static struct walker from_root(const char *label)
{
    return (struct walker){.step = steps_root(&steps, word(label))};
}

static void take(struct walker *walker, struct hop hop, struct pointer_facts facts, bool is_guess)
{
    const struct route model = {1, {hop}};
    const struct route *route =
        (const void *)interned_key(&routes, intern(&routes, &model, sizeof model));
    struct move move = steps_follow(&steps, walker->step, route, &facts);
    walker->run = steps_note_block(&steps, move, route, &facts, is_guess, walker->run);
    walker->step = move.step;
}

/* `field` is NULL for a container. */
static void typed(struct walker *walker, const char *type, const char *field, const char *target)
{
    struct hop hop = {field ? HOP_FIELD : HOP_CONTAINER, (uintptr_t)word(type), word(type),
                      word(field)};
    take(walker, hop,
         (struct pointer_facts){.source_bytes = 8, .target_kind = (uintptr_t)word(target)}, false);
}

static void untyped(struct walker *walker, uint64_t bytes, uint64_t offset, bool is_guess)
{
    struct hop hop = {HOP_SIZE, .kind = bytes > HOP_EXACT_BYTES ? HOP_EXACT_BYTES + 1 : bytes};
    take(walker, hop, (struct pointer_facts){offset, bytes, 100, 100, true}, is_guess);
}

static const char *kept(char *text)
{
    const char *copy = intern_text(&words, text);
    free(text);
    return copy;
}

static const char *path(uint32_t step)
{
    return kept(step_text_path(&steps, step));
}

static uint32_t through_list(int links)
{
    struct walker walker = from_root("root");
    for (int i = 0; i < links; i++)
        typed(&walker, "node", "next", "node");
    typed(&walker, "node", "value", NULL);
    return walker.step;
}

START_TEST(every_place_in_a_list_has_one_path_with_the_longest_run)
{
    uint32_t first = through_list(0);
    ck_assert_uint_eq(through_list(412), first);
    ck_assert_uint_eq(through_list(3), first);
    ck_assert_str_eq(path(first), "root → node.next ×412 → node.value");
}
END_TEST

static uint32_t through_folders(int depth)
{
    struct walker walker = from_root("root");
    for (int i = 0; i < depth; i++) {
        typed(&walker, "Dir", "entries", NULL);
        typed(&walker, "std::map", NULL, "Dir");
    }
    typed(&walker, "Dir", "name", NULL);
    return walker.step;
}

START_TEST(only_paths_that_take_a_cycle_show_it)
{
    uint32_t direct = through_folders(0), deep = through_folders(9);
    ck_assert_uint_eq(through_folders(1), deep);
    ck_assert_str_eq(path(direct), "root → Dir.name");
    ck_assert_str_eq(path(deep), "root → (Dir.entries → std::map) ×9 → Dir.name");
}
END_TEST

START_TEST(the_elements_of_an_untyped_array_merge_and_the_fields_of_a_struct_do_not)
{
    struct walker element, name = from_root("root"), body = name;
    for (uint64_t i = 0; i < 100; i++) {
        element = from_root("root");
        untyped(&element, 4096 << i % 2, 8 * i, false);
    }
    untyped(&name, 40, 8, false);
    untyped(&body, 40, 16, true);
    ck_assert_str_eq(path(element.step), "root → [up to 8192 B]+0..792");
    ck_assert_str_eq(kept(step_text(&steps, element.step)), " → [array]");
    ck_assert_str_eq(path(name.step), "root → [40 B]+8");
    ck_assert_str_eq(path(body.step), "root → [40 B]+16?");
}
END_TEST

static uint32_t through_many_types(int name_width)
{
    struct walker walker = from_root("root");
    for (int i = 0; i < 100; i++) {
        char type[256];
        snprintf(type, sizeof type, "T%0*d", name_width, i);
        typed(&walker, type, i == 99 ? "last" : "é", NULL);
    }
    return walker.step;
}

static void assert_is_short_with_both_ends(const char *text)
{
    ck_assert_uint_le(path_columns(text), PATH_MOST_COLUMNS);
    ck_assert_ptr_eq(strstr(text, "root → "), text);
    ck_assert_ptr_nonnull(strstr(text, PATH_GAP));
    ck_assert_str_eq(strrchr(text, '.') - 2, "99.last");
}

START_TEST(a_long_path_keeps_its_root_and_its_last_field)
{
    const int widths[] = {1, 20, 200};
    uint32_t step = through_many_types(widths[_i]);
    assert_is_short_with_both_ends(path(step));

    struct holder_tree tree = {.steps = &steps};
    struct heap_summary summary = {0};
    uint32_t row = holder_tree_row(&tree, step, 0);
    holder_tree_add(&tree, row, (struct block_total){100, 1}, false);
    holder_tree_finish(&tree, &summary);
    const char *text = "";
    for (uint32_t at = tree.numbers[row]; at != NO_HOLDER; at = summary.holders[at].parent) {
        char longer[1024];
        snprintf(longer, sizeof longer, "%s%s", summary.holders[at].step, text);
        text = word(longer);
        ck_assert_uint_eq(summary.holders[at].retained.bytes, 100);
    }
    assert_is_short_with_both_ends(text);
    for (size_t i = 0; i < summary.holder_count; i++)
        free(summary.holders[i].step);
    free(summary.holders);
    holder_tree_free(&tree);
}
END_TEST

START_TEST(endless_variety_takes_bounded_memory)
{
    struct walker walker;
    for (uint64_t i = 0; i < 100000; i++) {
        walker = from_root("root");
        untyped(&walker, 200 + i % 400, 0, false);
        untyped(&walker, 700 + i / 400, 0, false);
    }
    ck_assert_uint_lt(steps.keys.count, 70000);
    ck_assert_str_eq(path(walker.step), "root → [599 B]+0 → …");
}
END_TEST

START_TEST(a_written_path_is_read_back_hop_by_hop)
{
    struct walker walker = {.step = through_list(3)};
    untyped(&walker, 56, 8, false);
    struct path_hop hop = {.end = path(walker.step)};
    ck_assert(path_next_hop(&hop) && hop.repeats && !hop.size_end);
    ck_assert(path_next_hop(&hop) && !hop.repeats && !hop.size_end);
    ck_assert(path_next_hop(&hop) && !hop.repeats);
    ck_assert_str_eq(hop.arrow, " → [56 B]+8");
    ck_assert_str_eq(hop.size_end, "]+8");
    ck_assert_uint_eq(hop.bytes, 56);
    ck_assert(!path_next_hop(&hop));
}
END_TEST

static void begin(void)
{
    steps_init(&steps);
}

static void forget(void)
{
    steps_free(&steps);
    memset(&steps, 0, sizeof steps);
    interner_free(&words);
    interner_free(&routes);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, begin, forget);
    tcase_add_test(tests, every_place_in_a_list_has_one_path_with_the_longest_run);
    tcase_add_test(tests, only_paths_that_take_a_cycle_show_it);
    tcase_add_test(tests, the_elements_of_an_untyped_array_merge_and_the_fields_of_a_struct_do_not);
    tcase_add_loop_test(tests, a_long_path_keeps_its_root_and_its_last_field, 0, 3);
    tcase_add_test(tests, endless_variety_takes_bounded_memory);
    tcase_add_test(tests, a_written_path_is_read_back_hop_by_hop);
}
