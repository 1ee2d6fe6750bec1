/* The parts of a function's name, and whose function it is. */
#include "tests/support/unit.h"
#include "tools/languages/frame_role.h"
#include "tools/languages/installed.h"
#include "tools/support/memory.h"
#include "tools/symbols/display_name.h"
#include "tools/symbols/qualified_name.h"

#include <stdlib.h>
#include <string.h>

static const char *const qualified[][2] = {
    {"load(std::string const&)", "load"},
    {"std::vector<int> app::Index<std::string>::keys<int>(int) const", "app::Index::keys"},
    {"std::ostream& std::operator<< <std::char_traits<char> >(std::ostream&)", "std::operator<<"},
    {"bool operator< <int>(Box<int>, Box<int>)", "operator<"},
    {"Box<int>::operator->() const", "Box::operator->"},
    {"operator new[](unsigned long)", "operator new[]"},
    {"(anonymous namespace)::name[abi:cxx11](int)", "(anonymous namespace)::name"},
    {"A::f(std::string) const::{lambda(int)#1}::operator()(int) const",
     "A::f::{lambda#1}::operator()"},
    {"decltype (std::size(x)) measure<(1>2)>(int)", "measure"},
    {"f<...>(int) #0123abcd", "f"},
    {"<app::Row as core::clone::Clone>::clone", "app::Row::clone"},
    {"<&T as core::fmt::Display>::fmt", "core::fmt::Display::fmt"},
    {"alloc::slice::<impl [T]>::to_vec::<fn() -> u8>", "alloc::slice::to_vec"},
    {"Stdlib__List.map.(fun)", "Stdlib__List.map.(fun)"},
    {"outer.<locals>.inner", "outer.<locals>.inner"},
    {"<cut>", "<cut>"},
};

START_TEST(a_qualified_name_has_only_scopes)
{
    char *name = qualified_name(qualified[_i][0], TEMPLATES_DROPPED);
    ck_assert_str_eq(name, qualified[_i][1]);
    free(name);
}
END_TEST

static const char *const ocaml[][2] = {
    {"camlApp__build_268", "App.build"},
    {"camlApp.build_2_268", "App.build_2"},
    {"camlApp$build_268", "App.build"},
    {"camlDune__exe__Main__to__text_7", "Dune__exe__Main.to__text"},
    {"camlApp__fun_31", "App.fun_31"},
    {"camlApp__entry", "App.entry"},
    {"camlStdlib__$40_196", "Stdlib.(@)"},
    {"caml_alloc_shr", NULL},
    {"camlApp", NULL},
};

START_TEST(ocaml_symbols_read_as_in_the_source)
{
    char *name = language_demangle(ocaml[_i][0]);
    ck_assert_pstr_eq(name, ocaml[_i][1]);
    free(name);
}
END_TEST

static const struct {
    const char *function, *file;
    enum frame_role role;
    const char *hint; /* unchecked if NULL */
} frames[] = {
    {"std::__1::vector<int>::resize(unsigned long)", "/bin/app", ROLE_LIBRARY, "std::vector"},
    {"_M_insert<int>", "/opt/gcc/include/c++/14/bits/tree.h", ROLE_LIBRARY, NULL},
    {"std::string keep<int>(std::string)", "/src/app.cc", ROLE_OWN, NULL},
    {"strdup", "./string/strdup.c", ROLE_LIBRARY, "strdup"},
    {"getdelim", "/usr/src/debug/glibc-2.39/libio/iogetdelim.c", ROLE_LIBRARY, NULL},
    {"libc.so.6+0x12", "/lib/libc.so.6", ROLE_LIBRARY, "libc.so.6"},
    {"parse", "/src/app/string/parse.c", ROLE_OWN, NULL},
    {"alloc::vec::Vec<T>::push", "/rustc/1f/library/alloc/src/vec.rs", ROLE_LIBRARY, "Vec::push"},
    {"<str>::to_uppercase", "/bin/app", ROLE_LIBRARY, "str::to_uppercase"},
    {"<alloc::vec::Vec<T> as app::Load>::load", "/src/main.rs", ROLE_OWN, NULL},
    {"core::Cache::insert() const", "/bin/app", ROLE_OWN, NULL},
    {"core::ptr::drop_in_place<(u8, u8)>", "/bin/app", ROLE_LIBRARY, NULL},
    {"parse", "/src/include/lang/c++/parse.h", ROLE_OWN, NULL},
    {"load_heap", "./runtime/memory.c", ROLE_HELPER, NULL},
    {"Stdlib__Map.Make.add", "map.ml", ROLE_LIBRARY, "Map.Make.add"},
    {"Asmgen.regalloc", "asmgen.ml", ROLE_OWN, NULL},
    {"Asmgen.regalloc", "/bin/app", ROLE_OWN, NULL},
    {"caml_ba_create", "/bin/app", ROLE_WRAPPER, NULL},
    {"xmalloc", "a.c", ROLE_WRAPPER, "xmalloc"},
    {"palloc0", "a.c", ROLE_WRAPPER, NULL},
    {"g_strdup_printf", "a.c", ROLE_WRAPPER, NULL},
    {"sqlite3DbMallocRawNN", "a.c", ROLE_WRAPPER, NULL},
    {"HeapAllocZeroAligned", "a.c", ROLE_WRAPPER, NULL},
    {"apr_pool_create_ex", "a.c", ROLE_WRAPPER, NULL},
    {"db::Arena<8>::allocate(unsigned long)", "a.cc", ROLE_WRAPPER, "Arena::allocate"},
    {"Node::operator new(unsigned long)", "a.cc", ROLE_WRAPPER, NULL},
    {"alloc_request", "a.c", ROLE_HELPER, NULL},
    {"fill_pool", "a.c", ROLE_HELPER, NULL},
    {"list_dealloc", "a.c", ROLE_OWN, NULL},
    {"allocation_report", "a.c", ROLE_OWN, NULL},
    {"app+0x1f", "/bin/app", ROLE_UNNAMED, NULL},
};

static enum frame_role role_of(struct frame_names frame)
{
    return frame_role(&frame, frame_find_owner(&frame));
}

START_TEST(a_frame_is_known_by_its_names)
{
    char *name = qualified_name(frames[_i].function, TEMPLATES_DROPPED);
    const struct frame_names frame = {frames[_i].function, name, frames[_i].file, frames[_i].file,
                                      NULL};
    ck_assert_int_eq(role_of(frame), frames[_i].role);
    char *hint = frame_hint(&frame, frame_find_owner(&frame));
    if (frames[_i].hint)
        ck_assert_str_eq(hint, frames[_i].hint);
    free(hint);
    free(name);
}
END_TEST

START_TEST(a_program_may_use_the_names_of_a_library_of_another_language)
{
    ck_assert_int_eq(role_of((struct frame_names){"core::add", "core::add", "/a.cc", "/app", NULL}),
                     ROLE_OWN);
    ck_assert_int_eq(role_of((struct frame_names){"load", "load", "./io/x.c", "/app", NULL}),
                     ROLE_OWN);
}
END_TEST

START_TEST(a_specialisation_of_a_standard_template_is_the_programs)
{
    struct frame_names frame = {"std::hash<Key>::operator()", "std::hash::operator()", "/src/key.h",
                                "/app", NULL};
    ck_assert_int_eq(role_of(frame), ROLE_OWN);
    static const char *const others[] = {"/app", "sdk/bits/hash.h", "sdk/__functional/hash.h",
                                         "sdk/bitset"};
    for (size_t i = 0; i < LENGTH_OF(others); i++) {
        frame.file = others[i];
        ck_assert_int_eq(role_of(frame), ROLE_LIBRARY);
    }
}
END_TEST

/* A relative path is what PyInstaller gives every file, and what a server may give the user's. */
START_TEST(python_code_without_a_full_path_is_known_by_its_name)
{
    static const struct {
        const char *file;
        enum frame_role role;
    } files[] = {
        {"site.py", ROLE_LIBRARY},           {"site/wsgi.py", ROLE_OWN},
        {"json/decoder.py", ROLE_LIBRARY},   {"code/app.py", ROLE_OWN},
        {"pathlib.py", ROLE_LIBRARY},        {"pathlib/_local.py", ROLE_LIBRARY},
        {"<decorator-gen-1>", ROLE_LIBRARY}, {"<stdin>", ROLE_OWN},
        {"<python-input-3>", ROLE_OWN},      {"<string>", ROLE_OWN},
    };
    for (size_t i = 0; i < LENGTH_OF(files); i++)
        ck_assert_int_eq(
            role_of((struct frame_names){"f", "f", files[i].file, "", &python_language}),
            files[i].role);
}
END_TEST

#define SYSTEM "/usr/lib/x86_64-linux-gnu/"

static const struct {
    const char *program, *module;
    const char *file; /* NULL without debug information */
    enum origin origin;
} places[] = {
    {"/src/app", SYSTEM "libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/event", "/lib64/libevent-2.1.so.7", "./event.c", ORIGIN_LIBRARY},
    {"/src/app", SYSTEM "gio/modules/libgvfs.so", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/home/a/miniconda3/lib/libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/opt/conda/envs/web/lib/libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/srv/stated/lib/libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/nix/store/abc-zlib-1.3/lib/libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/home/linuxbrew/.linuxbrew/opt/zlib/lib/libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/src/vcpkg_installed/x64-linux/debug/lib/libz.so", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/home/a/.conan2/p/zlib12/p/lib/libz.so", NULL, ORIGIN_LIBRARY},
    {"/src/app", "/src/app", "/home/a/.cargo/registry/src/index/regex-1.0/src/lib.rs",
     ORIGIN_LIBRARY},
    {"/src/app", "/src/app", "/src/build/_deps/fmt-src/src/format.cc", ORIGIN_LIBRARY},
    {"/src/app", "/src/app", "/opt/conda/include/boost/any.hpp", ORIGIN_LIBRARY},
    {"/src/app", "/src/app", "/src/lib/a.c", ORIGIN_USER},
    {"/src/app", "/src/lib/libcore.so", NULL, ORIGIN_USER},
    {"/src/app", "/usr/local/lib/libcore.so", NULL, ORIGIN_USER},
    {"/opt/app/bin/app", "/opt/app/lib/x86_64-linux-gnu/libcore.so", NULL, ORIGIN_USER},
    {"/home/a/.cargo/bin/rg", "/home/a/.cargo/bin/rg", "/home/a/.cargo/registry/src/a.rs",
     ORIGIN_HOST},
    {"/usr/bin/jq", "/usr/bin/jq", NULL, ORIGIN_HOST},
    {"/usr/bin/jq", SYSTEM "libjq.so.1", NULL, ORIGIN_HOST},
    {"/usr/bin/jq", SYSTEM "libonig.so.5", NULL, ORIGIN_LIBRARY},
    {"/usr/sbin/nginx", "/usr/lib/nginx/modules/ngx_stream_module.so", NULL, ORIGIN_HOST},
    {"/usr/sbin/nginx", "/src/ngx_shop_module.so", "/src/shop.c", ORIGIN_PLUG_IN},
    {"/usr/sbin/nginx", "/src/ngx_shop_module.so", "/usr/include/a.h", ORIGIN_LIBRARY},
    {"/usr/sbin/rsyslogd", SYSTEM "rsyslog/imtcp.so", NULL, ORIGIN_HOST},
    {"/usr/lib/postgresql/15/bin/psql", "/usr/lib/postgresql/15/lib/a.so", NULL, ORIGIN_HOST},
    {SYSTEM "tools/run", SYSTEM "libz.so.1", NULL, ORIGIN_LIBRARY},
    {"/nix/store/abc-app/bin/app", "/nix/store/abc-app/bin/../lib/libcore.so", NULL, ORIGIN_HOST},
    {"/nix/store/abc-app/bin/app", "/nix/store/def-zlib/lib/libz.so", NULL, ORIGIN_LIBRARY},
};

START_TEST(an_installed_library_is_known_by_its_place)
{
    const char *module = places[_i].module, *file = places[_i].file;
    const struct frame_names frame = {"f", "f", file ? file : module, module, NULL};
    const struct installation process = {places[_i].program, "/srv/stated"};
    ck_assert_int_eq(installed_origin(&frame, &process), places[_i].origin);
}
END_TEST

START_TEST(templates_fold_from_the_inside)
{
    static const char *const steps[] = {
        "void Index<std::pair<long, long> >::add(int)",
        "void Index<std::pair<...> >::add(int)",
        "void Index<...>::add(int)",
        "Index<...>::add",
        "Index::add",
    };
    for (size_t i = 0; i < LENGTH_OF(steps); i++) {
        char *name = display_name_fold(steps[0], strlen(steps[i]));
        ck_assert_str_eq(name, steps[i]);
        free(name);
    }
}
END_TEST

/* A trace may hold any name. The sanitizers watch the bounds. */
START_TEST(no_name_grows_by_being_taken_apart)
{
    static const char *const pieces[] = {
        "<", ">", "(",  ")", "[", "::",    " ",  " as ", "operator",
        "a", "$", "__", ".", "#", "camlA", "->", "2b",   "&mut "};
    uint64_t state = test_seed();
    for (int round = 0; round < 5000; round++) {
        char text[128] = "", *end = text;
        for (uint64_t count = test_random(&state, 12); count > 0; count--)
            end = stpcpy(end, pieces[test_random(&state, LENGTH_OF(pieces))]);
        char *names[] = {qualified_name(text, TEMPLATES_DROPPED),
                         qualified_name(text, TEMPLATES_KEPT), language_demangle(text)};
        for (size_t i = 0; i < LENGTH_OF(names); i++) {
            if (names[i] && strlen(names[i]) > strlen(text))
                ck_abort_msg("'%s' became '%s'", text, names[i]);
            free(names[i]);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_qualified_name_has_only_scopes, 0, LENGTH_OF(qualified));
    tcase_add_loop_test(tests, ocaml_symbols_read_as_in_the_source, 0, LENGTH_OF(ocaml));
    tcase_add_loop_test(tests, a_frame_is_known_by_its_names, 0, LENGTH_OF(frames));
    tcase_add_test(tests, a_program_may_use_the_names_of_a_library_of_another_language);
    tcase_add_test(tests, a_specialisation_of_a_standard_template_is_the_programs);
    tcase_add_test(tests, python_code_without_a_full_path_is_known_by_its_name);
    tcase_add_loop_test(tests, an_installed_library_is_known_by_its_place, 0, LENGTH_OF(places));
    tcase_add_test(tests, templates_fold_from_the_inside);
    tcase_add_test(tests, no_name_grows_by_being_taken_apart);
}
