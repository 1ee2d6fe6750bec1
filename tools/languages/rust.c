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

const struct language rust_language = {
    .name = "Rust",
    .sources = "*.rs",
    /* A program may implement its traits for the library's types, so only the file tells whose a
     * function is. */
    .source_library.files = "@(/rustc/*|/rust/deps/*|/usr/src/rustc-*|*/hashbrown-[0-9]*|"
                            "?(*/)library/@(std|core|alloc)/src/*)",
    /* Without debug information, `std` is matched by the rule of C++. */
    .native_library.functions = "@(core|alloc|hashbrown|str|char|T|[iuf]@(8|16|32|64|128|size))::*",
    .native_library.modules = "libstd-*.so",
    .allocators = allocators,
};
