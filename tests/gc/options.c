#include "tests/gc/support.h"

#include "runtime/gc/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct options resolved_with(const char *variable, const char *text)
{
    struct options options;
    setenv(variable, text, 1);
    ck_assert_msg(options_resolve(NULL, &options) == 0, "%s", memgc_error());
    return options;
}

static void assert_refused(const struct memgc_options *options, const char *expected)
{
    struct memgc_heap *heap = NULL;
    ck_assert_int_eq(memgc_heap_create(options, &heap), -EINVAL);
    ck_assert_ptr_null(heap);
    ck_assert_msg(strstr(memgc_error(), expected), "no %s in: %s", expected, memgc_error());
}

START_TEST(a_size_may_be_written_in_many_ways)
{
    static const char *const forms[] = {"4M",    "4m",       "4MiB",  "4194304",     "4mb",
                                        "4096K", "4194304B", "4 MiB", "0.00390625G", " 4M\r\n"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        ck_assert_uint_eq(resolved_with("MEMGC_NURSERY", forms[i]).nursery_bytes, 4 * MIB);
}
END_TEST

START_TEST(each_variable_sets_its_option)
{
    ck_assert_uint_eq(resolved_with("MEMGC_LIMIT", "1.5G").limit_bytes, 1536UL * MIB);
    ck_assert_uint_eq(resolved_with("MEMGC_LIMIT", "0").limit_bytes, SIZE_MAX);
    ck_assert_uint_eq(resolved_with("MEMGC_GROWTH", "75%").growth_percent, 75);
    ck_assert_uint_eq(resolved_with("MEMGC_GROWTH", "").growth_percent, 50);
    ck_assert_uint_eq(resolved_with("MEMGC_WORKERS", "3").workers, 3);
    ck_assert(resolved_with("MEMGC_VERIFY", "Yes").verify);
    ck_assert(resolved_with("MEMGC_STRESS", "1").stress);
    ck_assert(!resolved_with("MEMGC_STRESS", "off").stress);
}
END_TEST

START_TEST(the_environment_overrides_the_struct)
{
    struct memgc_options given = {.size = sizeof given, .nursery_bytes = MIB, .growth_percent = 30};
    struct options options;
    setenv("MEMGC_NURSERY", "2M", 1);
    ck_assert_int_eq(options_resolve(&given, &options), 0);
    ck_assert_uint_eq(options.nursery_bytes, 2 * MIB);
    ck_assert_uint_eq(options.growth_percent, 30);
}
END_TEST

START_TEST(a_bad_variable_is_named_with_its_value)
{
    static const char *const cases[][2] = {
        {"MEMGC_NURSERY", "8Q"},         {"MEMGC_NURSERY", "-8M"},
        {"MEMGC_NURSERY", "1"},          {"MEMGC_NURSERY", "M"},
        {"MEMGC_NURSERY", "8,5M"},       {"MEMGC_NURSERY", "8MM"},
        {"MEMGC_GROWTH", "2.5"},         {"MEMGC_GROWTH", "%"},
        {"MEMGC_LIMIT", "99999999999T"}, {"MEMGC_WORKERS", "999"},
        {"MEMGC_VERIFY", "maybe"},       {"MEMGC_LIMIT", "18446744073709551616"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv(cases[i][0], cases[i][1], 1);
        assert_refused(NULL, cases[i][0]);
        assert_refused(NULL, cases[i][1]);
        unsetenv(cases[i][0]);
    }
}
END_TEST

START_TEST(a_bad_member_is_named)
{
    const size_t size = sizeof(struct memgc_options);
    assert_refused(&(struct memgc_options){0}, "size");
    assert_refused(&(struct memgc_options){.size = size, .limit_bytes = 5}, "limit_bytes");
    assert_refused(&(struct memgc_options){.size = size, .flags = 1 << 20}, "flags");
}
END_TEST

START_TEST(a_newer_struct_is_accepted_unless_it_sets_a_newer_member)
{
    struct {
        struct memgc_options known;
        size_t newer;
    } given = {.known.size = sizeof given};
    struct options options;
    ck_assert_int_eq(options_resolve(&given.known, &options), 0);
    given.newer = 1;
    assert_refused(&given.known, "size");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_size_may_be_written_in_many_ways);
    tcase_add_test(tests, each_variable_sets_its_option);
    tcase_add_test(tests, the_environment_overrides_the_struct);
    tcase_add_test(tests, a_bad_variable_is_named_with_its_value);
    tcase_add_test(tests, a_bad_member_is_named);
    tcase_add_test(tests, a_newer_struct_is_accepted_unless_it_sets_a_newer_member);
}
