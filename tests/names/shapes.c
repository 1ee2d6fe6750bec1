/* How paths are folded, merged and written. */
#include "tools/paths/names/shapes.h"

#include "tests/support/unit.h"

#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 1024 };

static struct shapes shapes;
static struct interner words;

static struct walker from_root(void)
{
    return walker_at_root(&shapes, intern_text(&words, "root"), false);
}

/* `field` is NULL for a container. */
static void step(struct walker *walker, const char *type, const char *field)
{
    walker_enter(walker, intern_text(&words, type), intern_text(&words, type));
    walker->out.field = field ? intern_text(&words, field) : NULL;
}

static void untyped_step(struct walker *walker, uint64_t bytes, uint64_t offset)
{
    walker_enter_block(walker, bytes);
    walker->out = (struct way_out){.has_offset = true, .offset = offset};
}

static uint32_t finish(struct walker *walker)
{
    walker_finish(walker);
    return walker->shape;
}

static const char *text(uint32_t shape)
{
    return shapes_text(&shapes, shape, TEXT_BYTES);
}

static uint32_t through_list(int links)
{
    struct walker walker = from_root();
    for (int i = 0; i < links; i++)
        step(&walker, "node", "next");
    step(&walker, "node", "value");
    return finish(&walker);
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
    struct walker walker = from_root();
    for (int i = 0; i < depth; i++) {
        step(&walker, "Dir", i % 2 ? "links" : "entries");
        step(&walker, "std::map", NULL);
    }
    step(&walker, "Dir", "name");
    return finish(&walker);
}

START_TEST(only_paths_that_take_a_detour_show_it)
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
    struct walker walker = from_root();
    untyped_step(&walker, bytes, offset);
    walker_enter_block(&walker, last_bytes);
    return walker.shape;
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
    struct walker walker = from_root();
    walker_enter_block(&walker, 3000);
    uint32_t inner = through_untyped(3000, 184, 3000);
    ck_assert_str_eq(text(walker.shape), "root");
    ck_assert_str_eq(text(inner), "root → ([3000 B]+184)");
}
END_TEST

START_TEST(a_long_path_keeps_its_root_and_its_last_field)
{
    const int widths[] = {1, 200};
    struct walker walker = from_root();
    for (int i = 0; i < 100; i++) {
        char type[256];
        snprintf(type, sizeof type, "T%0*d", widths[_i], i);
        step(&walker, type, i == 99 ? "last" : "é");
    }
    const char *path = text(finish(&walker));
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
        struct walker walker = from_root();
        untyped_step(&walker, i % 400, 0);
        untyped_step(&walker, 500 + i / 400, 0);
        shape = finish(&walker);
    }
    ck_assert_uint_lt(shapes.keys.count, 70000);
    ck_assert_str_eq(text(shape), "root → …");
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
    tcase_add_test(tests, only_paths_that_take_a_detour_show_it);
    tcase_add_test(tests, the_elements_of_an_untyped_array_merge_and_the_fields_of_a_struct_do_not);
    tcase_add_test(tests, a_large_block_that_holds_another_does_not_change_the_path_of_the_rest);
    tcase_add_loop_test(tests, a_long_path_keeps_its_root_and_its_last_field, 0, 2);
    tcase_add_test(tests, endless_variety_takes_bounded_memory);
}
