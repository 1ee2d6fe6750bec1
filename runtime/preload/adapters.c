/* Starts the adapters in order, and connects them, so that none needs to know of another. */
#include "runtime/preload/adapters.h"

#include "runtime/adapters/boehm/census.h"
#include "runtime/adapters/boehm/libgc.h"
#include "runtime/adapters/boehm/sampling.h"
#include "runtime/adapters/malloc/sampling.h"
#include "runtime/adapters/mmap/mmap.h"
#include "runtime/adapters/ocaml/ocaml.h"
#include "runtime/adapters/python/python.h"
#include "runtime/loader/exports.h"
#include "runtime/preload/arrivals.h"
#include "runtime/preload/snapshots.h"

bool mmap_is_for_blocks(const void *caller)
{
    return next_is_allocator((uintptr_t)caller) || libgc_holds_heap(caller) ||
           ocaml_holds_heap(caller) || python_holds_heap(caller);
}

static void offer_module(const struct link_map *module)
{
    if (module == loader_module_at(offer_module).map)
        return;
    ocaml_meet(module);
    if (!exports_came_late())
        libgc_meet(module);
    else if (!exports_is_initial(module))
        libgc_pass_over(module);
    python_meet(module);
}

static void start_python(void)
{
    python_start(&(struct malloc_witness){sampling_mark, sampling_has_passed});
}

static struct sample_table describe_table(const struct live_samples *table)
{
    return (struct sample_table){
        .start = (uintptr_t)table,
        .bytes = sizeof *table,
        .first_shard = (uintptr_t)&table->shards[0].tokens,
        .shard_bytes = sizeof *table->shards,
        .shard_count = sizeof table->shards / sizeof *table->shards,
        .key_rotation = LIVE_KEY_ROTATION,
    };
}

static void describe_heaps(void)
{
    struct heap_directory *directory = &snapshots_directory;
    directory->heaps[ALLOCATOR_MALLOC].samples = describe_table(&malloc_live);
    directory->heaps[ALLOCATOR_BOEHM].samples = describe_table(&boehm_live);
    directory->heaps[ALLOCATOR_MALLOC].function = (uintptr_t)next.malloc;
    directory->heaps[ALLOCATOR_BOEHM].function = (uintptr_t)boehm_take_census;
    directory->self = (uintptr_t)directory;
}

/* malloc comes first, since the others may allocate. It and Boehm also start at their first call,
 * if that comes before this. */
__attribute__((constructor)) static void start_adapters(void)
{
    sampling_start(ocaml_holds_heap);
    ocaml_start();
    libgc_start();
    if (!exports_came_late())
        start_python();
    arrivals_watch(offer_module);
    describe_heaps();
}

void adapters_arrive(bool spare_python)
{
    if (!spare_python)
        start_python();
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        if (!exports_is_initial(module) && module != loader_module_at(offer_module).map)
            libgc_pass_over(module);
}

/* The hooks in OCaml's and Boehm's collectors stay, since the program may have chained to them. */
void adapters_depart(void)
{
    python_stop();
    sampling_forget_all();
}

void adapters_introduce(void)
{
    ocaml_introduce();
    sampling_report_usage();
}

bool adapters_are_wanted(void)
{
    return sampling_is_wanted();
}
