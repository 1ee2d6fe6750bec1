/* The allocators' entry points that can be frames of a recorded stack. A preloaded library cannot
 * take the place of those that are linked into the program, or inlined there.
 */
#include "tools/symbols/symbols.h"

#include <fnmatch.h>

#include "tools/support/memory.h"

static const char *const patterns[] = {
    /* C */
    "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "posix_memalign", "memalign",
    "valloc", "pvalloc",
    /* C++, also as a build with no demangler shows it */
    "operator new*", "_Zn[wa]m*",
    /* Rust */
    "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*", "__rustc*::__r*", "alloc::alloc::*",
    "<alloc::alloc::Global*", "std::alloc::*", "<std::alloc::System*", "std::sys::*alloc::*",
    /* Boehm's collector and OCaml's runtime */
    "GC_*", "caml_stat_*"};

bool symbols_is_allocator(const char *function)
{
    for (size_t i = 0; i < LENGTH_OF(patterns); i++)
        if (function[0] == patterns[i][0] && fnmatch(patterns[i], function, 0) == 0)
            return true;
    return false;
}
