#include "tools/languages/language.h"

static const char *const allocators[] = {"__rust_alloc*",
                                         "__rust_realloc",
                                         "__rdl_*",
                                         "__rg_*",
                                         "__rustc*::__r*",
                                         "alloc::alloc::*",
                                         "std::alloc::*",
                                         "std::sys::*alloc::*",
                                         "<alloc::alloc::Global*",
                                         "<std::alloc::System*",
                                         NULL};

/* A name of C++ ends with its parameters. In one of Rust, round brackets are only inside types. */
static bool has_parameters(const char *function)
{
    const char *bracket = strrchr(function, ')');
    return bracket && !strchr(bracket, '>');
}

/* For a frame without debug information. There `std` is matched by the rule of C++. */
static bool is_named_as_library(const struct frame_names *frame)
{
    return !frame_has_source(frame) && !has_parameters(frame->function) &&
           language_pattern_matches(
               "@(core|alloc|hashbrown|str|char|T|[iuf]@(8|16|32|64|128|size))::*",
               frame->qualified);
}

const struct language rust_language = {
    .name = "Rust",
    .sources = "*.rs",
    /* A program may implement its traits for the library's types, so only the file tells whose a
     * function is. */
    .source_library.files = "@(/rustc/*|/rust/deps/*|/usr/src/rustc-*|*/hashbrown-[0-9]*|"
                            "?(*/)library/@(std|core|alloc)/src/*)",
    .native_library.holds = is_named_as_library,
    .native_library.modules = "libstd-*.so",
    .allocators = allocators,
};
