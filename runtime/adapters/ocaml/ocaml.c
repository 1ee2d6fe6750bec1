/* Recognises an OCaml program, and starts what its runtime allows. */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/adapters/adapter.h"
#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/counters.h"
#include "runtime/adapters/ocaml/gc_hooks.h"

#include <unistd.h>

/* Compilers inline and tail-call differently, so any of these may be the caller of malloc() or
 * mmap(). */
static const char *const heap_functions[] = {
    "caml_alloc_for_heap",   "caml_stat_alloc_aligned_noexc",
    "caml_stat_alloc_noexc", "caml_shared_try_alloc",
    "caml_mem_map",          "caml_mem_commit",
    "caml_mem_decommit",     "caml_plat_mem_map",
    "caml_plat_mem_commit",  "caml_plat_mem_decommit",
};

enum { HEAP_FUNCTIONS = sizeof heap_functions / sizeof *heap_functions };

/* Written by init(). */
static struct export heap_code[HEAP_FUNCTIONS];
static struct export start_up_code;

/* The runtime is in the executable, or else in a library. */
static struct export find_function(const char *name)
{
    struct export found = exports_find_earlier(name);
    return found.address ? found : exports_find_next(name);
}

static bool contains(struct export function, const void *address)
{
    return (uintptr_t)address - (uintptr_t)function.address < function.bytes;
}

static bool grows_heap(const void *caller)
{
    for (size_t i = 0; i < HEAP_FUNCTIONS; i++)
        if (contains(heap_code[i], caller))
            return true;
    return false;
}

/* The runtime reads /proc/self/exe once its collector is up, just before it runs any OCaml code.
 * It has no hook for that moment, which is the one at which to start sampling. */
EXPORT ssize_t readlink(const char *path, char *buf, size_t len)
{
    if (contains(start_up_code, CALLER)) {
        KEEP_ERRNO;
        start_up_code.bytes = 0;
        ocaml_memprof_start();
    }
    return REAL(readlink)(path, buf, len);
}

static const char *why_no_samples(void)
{
    if (!caml_c_call)
        return "this is OCaml bytecode, so its pauses are recorded but not its allocations; "
               "build it with ocamlopt for those";
    if (!camlgc_counters_known() || !(caml_memprof_track_young || caml_memprof_sample_young))
        return "the allocations of this version of OCaml cannot be sampled, so only its pauses "
               "are recorded; use 4.12 to 4.14, or 5.3 or later";
    return NULL;
}

static void init(void)
{
    if (!camlgc_has_hooks())
        return;

    for (size_t i = 0; i < HEAP_FUNCTIONS; i++)
        heap_code[i] = find_function(heap_functions[i]);
    ocaml_pauses_start();
    const char *obstacle = why_no_samples();
    if (obstacle)
        memgc_producer_notice(obstacle);
    else
        start_up_code = find_function("caml_executable_name");
}

static void recording_began(void)
{
    if (camlgc_has_hooks())
        memgc_producer_notice("OCaml's sampler can only be started with the program, so its pauses "
                              "are recorded but not its allocations; run it under memgc record for "
                              "those");
}

/* The loader bound the references of caml.h at start-up, so they lead to no later runtime. */
static void module_loaded(const struct link_map *module)
{
    void *hook = exports_find_in(module, "caml_minor_gc_begin_hook").address;
    if (hook && !camlgc_has_hooks())
        adapter_warn_of(module, "brings an OCaml runtime after start-up, so its heap is not "
                                "recorded block by block: name that file in LD_PRELOAD");
}

/* It has no stop(): its hooks stay in the runtime, since the program may have chained to them. */
const struct adapter ocaml_adapter = {
    .init = init,
    .recording_began = recording_began,
    .module_loaded = module_loaded,
    .after_fork = ocaml_pauses_after_fork,
    .owns_malloc_call = grows_heap,
    .owns_mmap_call = grows_heap,
};
