/* C++. The patterns also cover its mangled names, which a build with no demangler shows. */
#include "tools/languages/language.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/qualified_name.h"

#include <string.h>

/* "std::vector" for any of its members, whatever inline namespace the library has. */
static char *hint(const struct frame_names *frame)
{
    const char *name = frame->qualified;
    if (!text_starts_with(name, "std::"))
        return must_strdup(qualified_name_tail(name, 2));
    name += strlen("std::");
    while (language_pattern_matches("@(__+([0-9])|__cxx11|__ndk1|__detail|pmr)::*", name))
        name = strstr(name, "::") + 2;
    name += text_starts_with(name, "basic_") ? strlen("basic_") : 0;
    return must_format("std::%.*s", (int)strcspn(name, ":"), name);
}

/* A program may specialise the library's templates, as with std::hash, and then only the file tells
 * whose a function is. The library's headers have no suffix, or lie in folders of their own. */
static bool is_in_std(const struct frame_names *frame)
{
    if (!language_pattern_matches("@(std::*|_Z?(N?(K))S[tabsiod]*)", frame->qualified))
        return false;
    return !frame_has_source(frame) || !strchr(basename(frame->file), '.') ||
           language_pattern_matches("?(*/)@(bits|ext|__+([a-z_]))/*", frame->file);
}

const struct language cxx_language = {
    .name = "C++",
    .native_library.functions = "@(@(__gnu_cxx|__cxxabiv1)::*|__cxa_*|_ZN?(K)9__gnu_cxx*)",
    .native_library.holds = is_in_std,
    .native_library.files =
        "@(*/include/?(*/)c++/@([0-9]|v1/)*|*/libstdc++-v3/*|*/libcxx?(abi)/@(src|include)/*)",
    .native_library.modules = "lib@(stdc++|c++|c++abi|gcc_s).so*",
    .hint = hint,
    .allocators = (const char *const[]){"operator new*", "_Zn[wa]m*", NULL},
};
