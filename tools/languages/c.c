/* C, with the collectors that its programs link: libgc and libmemgc. */
#include "tools/languages/language.h"

#include "tools/support/text.h"

#include <string.h>

/* An indirect call must land on endbr64, not on a tracer's breakpoint. */
static size_t prologue_bytes(const unsigned char *code, size_t size)
{
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    return size > sizeof endbr64 && memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
}

/* Debian names glibc's sources from the top of its tree, in folders that any program may have. So
 * they count only in a trace that gives no modules. */
static bool is_in_libc_sources(const struct frame_names *frame)
{
    return !frame_has_source(frame) && language_pattern_matches("*.[chS]", frame->file) &&
           language_pattern_matches(
               "@(*/@(glibc|musl)-[0-9]*.[chS]|?(.)./"
               "@(argp|assert|catgets|csu|dirent|dlfcn|elf|grp|"
               "iconv|inet|intl|io|libio|locale|login|malloc|misc|nptl|nscd|nss|posix|pwd|resolv|"
               "rt|"
               "setjmp|signal|stdio-common|stdlib|string|sysdeps|time|wcsmbs)/*|"
               "../include/rtld-malloc.h)",
               frame->file);
}

static const char *const allocators[] = {
    "malloc",        "calloc",         "realloc",  "reallocarray",
    "aligned_alloc", "posix_memalign", "memalign", "valloc",
    "pvalloc",       "memgc_*",        NULL};

/* A program may have a GC_content() of its own, so a function with a source must be in libgc's. */
static bool is_in_libgc(const struct frame_names *frame)
{
    return text_starts_with(frame->function, "GC_") &&
           (!frame_has_source(frame) || text_starts_with(basename(frame->module), "libgc") ||
            language_pattern_matches(
                "@(gc?(_*)|?(m|thread_local_)alloc?(x)|*_mlc|*hblk|blacklst|dyn_load|finalize|"
                "headers|@(mach|os)_dep|mark?(_rts)|misc|obj_map|pthread_*|reclaim|specific).[ch]*",
                basename(frame->file)));
}

#define USE_MALLOC \
    "build the program with the system's malloc, or report its blocks with libmemgc-record"
#define USE_SNAPSHOT "try 'memgc why --pid', which needs no samples; or " USE_MALLOC

static const struct unseen_heap linked_allocators[] = {
    {.name = "a linked-in jemalloc",
     .advice = USE_SNAPSHOT,
     .symbols = {"*mallctlbymib", "*je_malloc", "*_rjem_malloc"},
     .message = "<jemalloc>: ",
     .is_allocator = true},
    {.name = "a linked-in tcmalloc",
     .advice = USE_SNAPSHOT,
     .symbols = {"tc_malloc", "TCMallocInternalMalloc"},
     .is_allocator = true},
    {.name = "a linked-in mimalloc",
     .advice = USE_SNAPSHOT,
     .symbols = {"mi_malloc", "mi_malloc_aligned"},
     .message = "mimalloc: ",
     .is_allocator = true},
    {0},
};

const struct unseen_heap own_malloc_heap = {.name = "the program's own malloc",
                                            .advice = USE_MALLOC};
const struct unseen_heap namespace_heap = {
    .name = "the heap of a dlmopen namespace",
    .advice = "have the program load that library with dlopen",
};

const struct language c_language = {
    .name = "C",
    .native_library.functions = "@(_start|_IO_*|_dl_*|_nl_*|__libc_*|__GI_*)",
    .native_library.files = "@(/usr/include/*|/usr/src/debug/glibc-*)",
    .native_library.holds = is_in_libc_sources,
    .native_library.modules = "@(lib@(c|m|dl|rt|pthread|resolv|nss_*)@(.so*|-2.*.so)|"
                              "ld-@(linux|musl|2.)*|linux-vdso*)",
    .allocators = allocators,
    .is_allocator = is_in_libgc,
    .collector_symbol = "GC_gcollect",
    .collected_heap = "libgc's memory",
    .probe_provider = "memgc",
    .unseen_heaps = linked_allocators,
    .marks = {.provider = "cfun",
              .arguments = "-8@%rdi -8@%rsi -8@%rdx -8@%rcx -8@%r8 -8@%r9",
              .symbols = "*",
              .never_called = "*.cold*", /* gcc's name for the unlikely half of a function */
              .prologue_bytes = prologue_bytes},
};
