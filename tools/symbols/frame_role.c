/* What each language keeps in its standard library. A new language is a new row of `languages`. */
#include "tools/symbols/frame_role.h"

#include <fnmatch.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/python_library.h"
#include "tools/symbols/qualified_name.h"

/* The patterns are for fnmatch(), with its extensions. Any member may be NULL. */
struct language {
    const char *sources;   /* a frame in such a file is judged by this language alone */
    const char *functions; /* qualified names in the library */
    const char *files;     /* its source files */
    const char *modules;   /* its shared objects, without their folder */
    const char *runtime;   /* functions that count as wrappers */
    bool is_collected;     /* its programs call no allocator, so they have no wrappers */
    bool (*holds)(const struct frame_names *frame); /* for what no one pattern can tell */
    char *(*hint)(const struct frame_names *frame);
};

/* "std::vector" for any of its members, whatever inline namespace the library has. */
static char *hint_of_class(const struct frame_names *frame)
{
    const char *name = frame->qualified;
    if (!text_starts_with(name, "std::"))
        return must_strdup(qualified_name_tail(name, 2));
    name += strlen("std::");
    while (fnmatch("@(__+([0-9])|__cxx11|__ndk1|__detail|pmr)::*", name, FNM_EXTMATCH) == 0)
        name = strstr(name, "::") + 2;
    name += text_starts_with(name, "basic_") ? strlen("basic_") : 0;
    return must_format("std::%.*s", (int)strcspn(name, ":"), name);
}

static char *hint_of_method(const struct frame_names *frame)
{
    return must_strdup(qualified_name_tail(frame->qualified, 2));
}

static char *hint_of_ocaml(const struct frame_names *frame)
{
    const char *name = frame->qualified;
    if (fnmatch("caml_@(apply|curry|tuplify|send|c_call|call_gc|program)*", name, FNM_EXTMATCH) ==
        0)
        return NULL;
    return must_strdup(name + (text_starts_with(name, "Stdlib__") ? strlen("Stdlib__") : 0));
}

static const struct language languages[] = {
    {
        /* Python. It is first, since it also has the interpreted frames of any other file. */
        .sources = "*.py",
        .holds = python_library_holds,
        .is_collected = true,
        .hint = python_library_hint,
    },
    {
        /* Python's interpreter, and the extension modules that are installed */
        .modules = "@(python?([23]*([0-9.dmt]))|libpython[23]*)",
        .holds = python_library_holds_module,
        .hint = python_library_hint,
    },
    {
        /* Rust, with debug information. A program may implement its traits for the library's
         * types, so only the file tells whose a function is. */
        .sources = "*.rs",
        .files = "@(/rustc/*|/rust/deps/*|/usr/src/rustc-*|*/hashbrown-[0-9]*|"
                 "?(*/)library/@(std|core|alloc)/src/*)",
        .hint = hint_of_method,
    },
    {
        /* Rust, without. Its `std` is caught with that of C++. */
        .functions = "@(core|alloc|hashbrown|str|char|T|[iuf]@(8|16|32|64|128|size))::*",
        .modules = "libstd-*.so",
        .hint = hint_of_method,
    },
    {
        /* OCaml */
        .sources = "*.ml?([ily])",
        .functions = "@(Stdlib@(.|__)*|Camlinternal*.*|Std_exit.*)",
        .runtime = "caml_*",
        .is_collected = true,
        .hint = hint_of_ocaml,
    },
    {
        /* OCaml's runtime, and its library where there is no debug information */
        .functions = "@(Stdlib@(.|__)*|Camlinternal*.*|Std_exit.*)",
        .files = "?(*/ocaml*/|./)runtime/@(alloc|array|bigarray|custom|domain|extern|fiber|"
                 "intern|io|m@(aj|in)or_gc|memory|shared_heap|startup*|str|weak).c",
        .modules = "lib@(asm|caml)run*",
        .runtime = "caml_*",
        .hint = hint_of_ocaml,
    },
    {
        /* C++, also as a build with no demangler shows it */
        .functions = "@(@(std|__gnu_cxx|__cxxabiv1)::*|__cxa_*|_Z?(N?(K))S[tabsiod]*|"
                     "_ZN?(K)9__gnu_cxx*)",
        .files = "@(*/include/?(*/)c++/*|*/libstdc++-v3/*|*/libcxx?(abi)/@(src|include)/*)",
        .modules = "lib@(stdc++|c++|c++abi|gcc_s).so*",
        .hint = hint_of_class,
    },
    {
        /* C. Debian names glibc's sources from the top of its tree, and Fedora by their package. */
        .functions = "@(_start|_IO_*|_dl_*|_nl_*|__libc_*|__GI_*)",
        .files = "@(/usr/include/*|*/@(glibc|musl)-[0-9]*|?(.)./@(argp|assert|catgets|csu|dirent|"
                 "dlfcn|elf|grp|iconv|inet|intl|io|libio|locale|login|malloc|misc|nptl|nscd|nss|"
                 "posix|pwd|resolv|rt|setjmp|signal|stdio-common|stdlib|string|sysdeps|time|"
                 "wcsmbs)/*|../include/rtld-malloc.h)",
        .modules = "@(lib@(c|m|dl|rt|pthread|resolv|nss_*)@(.so*|-2.*.so)|ld-@(linux|musl|2.)*|"
                   "linux-vdso*)",
        .hint = hint_of_method,
    },
};

static bool matches(const char *pattern, const char *text)
{
    return pattern && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static const struct language *language_of_source(const struct frame_names *frame)
{
    if (strcmp(frame->module, FRAME_INTERPRETED) == 0)
        return &languages[0];
    for (size_t i = 0; i < LENGTH_OF(languages); i++)
        if (matches(languages[i].sources, frame->file))
            return &languages[i];
    return NULL;
}

/* The language whose library holds the frame, or NULL. */
static const struct language *find_library(const struct frame_names *frame,
                                           const struct language *known)
{
    for (size_t i = 0; i < LENGTH_OF(languages); i++) {
        const struct language *language = &languages[i];
        if (known ? language != known : language->sources != NULL)
            continue;
        if (matches(language->functions, frame->qualified) ||
            matches(language->runtime, frame->qualified) || matches(language->files, frame->file) ||
            matches(language->modules, basename(frame->module)) ||
            (language->holds && language->holds(frame)))
            return language;
    }
    return NULL;
}

static bool is_unnamed(const char *function)
{
    const char *offset = strrchr(function, '+');
    return text_starts_with(offset ? offset + 1 : function, "0x");
}

enum frame_role frame_role(const struct frame_names *frame)
{
    const struct language *language = language_of_source(frame);
    const struct language *library = find_library(frame, language);
    if (library)
        return matches(library->runtime, frame->qualified) ? ROLE_WRAPPER : ROLE_LIBRARY;
    if (is_unnamed(frame->function))
        return ROLE_UNNAMED;
    /* Without a source file, a dot in the name shows that the language is not of C's family. */
    if (language ? language->is_collected : strchr(frame->qualified, '.') != NULL)
        return ROLE_OWN;
    return frame_role_of_words(frame->qualified);
}

char *frame_hint(const struct frame_names *frame)
{
    const struct language *library = find_library(frame, language_of_source(frame));
    if (library && !library->holds && is_unnamed(frame->function) && *frame->module)
        return must_strdup(basename(frame->module));
    return (library ? library->hint : hint_of_method)(frame);
}
