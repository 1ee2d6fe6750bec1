/* How paths are folded, merged, written and read. */
#include "tools/paths/names/shapes.h"

#include "base/path_notation.h"
#include "tests/support/unit.h"

#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 1024 };

static struct shapes shapes;
static struct interner words;

static struct shape_cursor from_root(void)
{
    return cursor_at_root(&shapes, intern_text(&words, "root"), false);
}

/* `field` is NULL for a container. */
static void step(struct shape_cursor *cursor, const char *type, const char *field)
{
    cursor_enter(cursor, intern_text(&words, type), intern_text(&words, type));
    cursor->out.field = field ? intern_text(&words, field) : NULL;
}

static void untyped_step(struct shape_cursor *cursor, uint64_t bytes, uint64_t offset)
{
    cursor_enter_block(cursor, bytes);
    cursor->out = (struct pointer_place){.has_offset = true, .offset = offset};
}

static uint32_t finish(struct shape_cursor *cursor)
{
    cursor_finish(cursor);
    return cursor->shape;
}

static const char *text(uint32_t shape)
{
    return shapes_text(&shapes, shape, TEXT_BYTES);
}

static uint32_t through_list(int links)
{
    struct shape_cursor cursor = from_root();
    for (int i = 0; i < links; i++)
        step(&cursor, "node", "next");
    step(&cursor, "node", "value");
    return finish(&cursor);
}

START_TEST(every_place_in_a_list_has_one_path_with_the_longest_run)
{
    uint32_t first = through_list(0);
    ck_assert_uint_eq(through_list(412), first);
    ck_assert_uint_eq(through_list(3), first);
    ck_assert_str_eq(text(first), "root → node.next ×412 → node.value");
}
END_TEST

static uint32_t through_folders(int depth)
{
    struct shape_cursor cursor = from_root();
    for (int i = 0; i < depth; i++) {
        step(&cursor, "Dir", i % 2 ? "links" : "entries");
        step(&cursor, "std::map", NULL);
    }
    step(&cursor, "Dir", "name");
    return finish(&cursor);
}

START_TEST(only_paths_that_take_a_cycle_show_it)
{
    uint32_t direct = through_folders(0), deep = through_folders(9);
    ck_assert_uint_eq(through_folders(1), deep);
    ck_assert_str_eq(text(direct), "root → Dir.name");
    ck_assert_str_eq(text(deep),
                     "root → (Dir.entries → std::map | Dir.links → std::map) ×9 → Dir.name");
}
END_TEST

static uint32_t through_untyped(uint64_t bytes, uint64_t offset, uint64_t last_bytes)
{
    struct shape_cursor cursor = from_root();
    untyped_step(&cursor, bytes, offset);
    cursor_enter_block(&cursor, last_bytes);
    return cursor.shape;
}

START_TEST(the_elements_of_an_untyped_array_merge_and_the_fields_of_a_struct_do_not)
{
    uint32_t rare = through_untyped(4096, 16, 100), common = 0;
    for (uint64_t i = 0; i < 100; i++)
        common = through_untyped(4096 << i % 2, 8 * i, 24);
    uint32_t name = through_untyped(40, 8, 24), body = through_untyped(40, 16, 5000);
    ck_assert_str_eq(text(common), "root → [up to 8192 B]+0..792");
    ck_assert_str_eq(text(rare), text(common));
    ck_assert_str_eq(text(name), "root → [40 B]+8");
    ck_assert_str_eq(text(body), "root → [40 B]+16");
}
END_TEST

START_TEST(a_large_block_that_holds_another_does_not_change_the_path_of_the_rest)
{
    struct shape_cursor cursor = from_root();
    cursor_enter_block(&cursor, 3000);
    uint32_t inner = through_untyped(3000, 184, 3000);
    ck_assert_str_eq(text(cursor.shape), "root");
    ck_assert_str_eq(text(inner), "root → ([3000 B]+184)");
}
END_TEST

START_TEST(a_long_path_keeps_its_root_and_its_last_field)
{
    const int widths[] = {1, 200};
    struct shape_cursor cursor = from_root();
    for (int i = 0; i < 100; i++) {
        char type[256];
        snprintf(type, sizeof type, "T%0*d", widths[_i], i);
        step(&cursor, type, i == 99 ? "last" : "é");
    }
    const char *path = text(finish(&cursor));
    ck_assert_uint_lt(strlen(path), TEXT_BYTES);
    ck_assert_ptr_eq(strstr(path, "root → T0"), path);
    ck_assert_ptr_nonnull(strstr(path, " … "));
    ck_assert_str_eq(strrchr(path, '.') - 2, "99.last");
}
END_TEST

START_TEST(endless_variety_takes_bounded_memory)
{
    uint32_t shape = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        struct shape_cursor cursor = from_root();
        untyped_step(&cursor, i % 400, 0);
        untyped_step(&cursor, 500 + i / 400, 0);
        shape = finish(&cursor);
    }
    ck_assert_uint_lt(shapes.keys.count, 70000);
    ck_assert_str_eq(text(shape), "root → …");
}
END_TEST

START_TEST(a_written_path_is_read_back_hop_by_hop)
{
    struct shape_cursor cursor = from_root();
    for (int i = 0; i < 3; i++)
        step(&cursor, "node", "next");
    untyped_step(&cursor, 56, 8);
    struct path_hop hop = {.end = text(finish(&cursor))};
    ck_assert(path_next_hop(&hop) && hop.repeats && !hop.size_end);
    ck_assert(path_next_hop(&hop) && !hop.repeats && !hop.size_end);
    ck_assert(path_next_hop(&hop) && !hop.repeats);
    ck_assert_str_eq(hop.arrow, " → [56 B]+8");
    ck_assert_str_eq(hop.size_end, "]+8");
    ck_assert_uint_eq(hop.bytes, 56);
    ck_assert(!path_next_hop(&hop));
}
END_TEST

static void forget(void)
{
    shapes_free(&shapes);
    shapes = (struct shapes){0};
    interner_free(&words);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, forget);
    tcase_add_test(tests, every_place_in_a_list_has_one_path_with_the_longest_run);
    tcase_add_test(tests, only_paths_that_take_a_cycle_show_it);
    tcase_add_test(tests, the_elements_of_an_untyped_array_merge_and_the_fields_of_a_struct_do_not);
    tcase_add_test(tests, a_large_block_that_holds_another_does_not_change_the_path_of_the_rest);
    tcase_add_loop_test(tests, a_long_path_keeps_its_root_and_its_last_field, 0, 2);
    tcase_add_test(tests, endless_variety_takes_bounded_memory);
    tcase_add_test(tests, a_written_path_is_read_back_hop_by_hop);
}
