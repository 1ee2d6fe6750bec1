#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/unit.h"
#include "tools/languages/language.h"
#include "tools/symbols/coroutine_name.h"
#include "tools/symbols/display_name.h"
#include "tools/symbols/symbols.h"

/* Frees `actual`. */
static void expect(char *actual, const char *expected)
{
    ck_assert_str_eq(actual, expected);
    free(actual);
}

START_TEST(clones_and_versions_take_the_name_of_the_function)
{
    expect(display_name_from_symbol("parse.cold"), "parse");
    expect(display_name_from_symbol("parse.part.0.isra.0"), "parse");
    expect(display_name_from_symbol("parse.constprop.3.cold"), "parse");
    expect(display_name_from_symbol("parse.llvm.123456"), "parse");
    expect(display_name_from_symbol("memcpy@@GLIBC_2.14"), "memcpy");
    expect(display_name_from_symbol("camlWeather.cold_front_12"), "camlWeather.cold_front_12");
    expect(display_name_from_symbol("_Znot a mangled name"), "_Znot a mangled name");
}

START_TEST(paths_are_joined_and_lose_their_dots)
{
    expect(display_name_path("/project/build", "../src/./a.c"), "/project/src/a.c");
    expect(display_name_path("/project", "/usr/bin/../include//b.h"), "/usr/include/b.h");
    expect(display_name_path("/", "../../.hidden/..c"), "/.hidden/..c");
    expect(display_name_path("./libio", "./libio/c.c"), "./libio/c.c");
    expect(display_name_path(NULL, "/.."), "/");
}

START_TEST(any_long_name_is_abridged_to_whole_characters)
{
    static const char *const pieces[] = {"<", ">", "<>", "é", "operator<<", "->", "x", "::"};
    uint64_t random = test_seed();
    for (int round = 0; round < 500; round++) {
        char name[4096] = "", *end = name;
        for (int i = 50 + test_random(&random, 350); i > 0; i--)
            end = stpcpy(end, pieces[test_random(&random, sizeof pieces / sizeof *pieces)]);
        char *abridged = display_name_abridge(name);
        ck_assert_uint_lt(strlen(abridged), SYMBOLS_MAX_NAME_BYTES);
        ck_assert((strcmp(abridged, name) == 0) == (strlen(name) < SYMBOLS_MAX_NAME_BYTES));
        ck_assert_ptr_null(strstr(abridged, "\xc3."));
        free(abridged);
    }
}

static bool is_allocator_in(const char *function, const char *file)
{
    return language_is_allocator(&(struct frame_names){function, function, file, "/app", NULL});
}

static bool is_allocator(const char *function)
{
    return is_allocator_in(function, "/app");
}

START_TEST(allocators_are_told_from_their_callers)
{
    ck_assert(is_allocator("operator new[](unsigned long)"));
    ck_assert(is_allocator("__rust_alloc_zeroed"));
    ck_assert(is_allocator("alloc::alloc::exchange_malloc"));
    ck_assert(is_allocator("_PyMem_RawCalloc"));
    ck_assert(!is_allocator("PyObject_CallFinalizerFromDealloc"));
    ck_assert(is_allocator("GC_malloc"));
    ck_assert(is_allocator_in("GC_generic_malloc_many", "/src/bdwgc/mallocx.c"));
    ck_assert(!is_allocator_in("GC_content", "/src/genome.c"));
    ck_assert(!is_allocator("xmalloc"));
    ck_assert(!is_allocator("malloc_a_lot"));
    ck_assert(!is_allocator("Widget::operator new(unsigned long)"));
}

#ifdef HAVE_LIBIBERTY
START_TEST(cxx_and_both_schemes_of_rust_are_demangled)
{
    expect(display_name_from_symbol("_ZN4shop3addEi.cold"), "shop::add(int)");
    expect(display_name_from_symbol("_ZN4shop3add17h0123456789abcdefE"), "shop::add");
    expect(display_name_from_symbol("_RNvCs1234_4shop3add"), "shop::add");
}

START_TEST(the_parts_of_a_coroutine_have_its_name)
{
    static const char *const parts[] = {
        "_ZN3net5serveEi.resume",
        "_ZN3net5serveEi.cleanup",
        "_ZN3net5serveEi.actor",
        "_ZN3net5serveEPZNS_5serveEiE21_ZN3net5serveEi.Frame.actor.cold",
        "_ZN3net5serveEPZNS_5serveEiE21_ZN3net5serveEi.Frame.destroy",
    };
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        expect(display_name_from_symbol(parts[i]), "net::serve(int)");
    expect(
        display_name_from_symbol("_ZN3net1tEPZNS_1tIdEE4TaskT_E26_ZN3net1tIdEE4TaskT_.Frame.actor"),
        "Task net::t<double>(double)");
    expect(display_name_from_symbol(
               "_ZZN3net5serveEPZNS_5serveEiE21_ZN3net5serveEi.Frame.actorENKUlvE_clEv"),
           "net::serve(int)::{lambda()#1}::operator()() const");
    expect(display_name_from_symbol("camlTask.resume"), "camlTask.resume");
    ck_assert(coroutine_name_is_part_of("serve.resume", "serve"));
    ck_assert(!coroutine_name_is_part_of("serve_all.resume", "serve"));
}
END_TEST

/* Each level refers to the one before twice, so the whole name would take terabytes. */
START_TEST(a_name_that_explodes_is_cut_short)
{
    char symbol[1024], *end = stpcpy(symbol, "_Z1f1PIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        end += sprintf(end, "S_IS%c_S%c_E", *digit, *digit);
    char *name = display_name_from_symbol(symbol);
    ck_assert_uint_lt(strlen(name), SYMBOLS_MAX_NAME_BYTES);
    ck_assert_int_eq(strncmp(name, "f(P<", 4), 0);
    free(name);
}
#endif

void add_tests(TCase *tests)
{
    tcase_add_test(tests, clones_and_versions_take_the_name_of_the_function);
    tcase_add_test(tests, paths_are_joined_and_lose_their_dots);
    tcase_add_test(tests, any_long_name_is_abridged_to_whole_characters);
    tcase_add_test(tests, allocators_are_told_from_their_callers);
#ifdef HAVE_LIBIBERTY
    tcase_add_test(tests, cxx_and_both_schemes_of_rust_are_demangled);
    tcase_add_test(tests, the_parts_of_a_coroutine_have_its_name);
    tcase_add_test(tests, a_name_that_explodes_is_cut_short);
#endif
}
