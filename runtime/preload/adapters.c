/* Starts the adapters in order, and connects them, so that none needs to know of another. */
#include "runtime/adapters/boehm/libgc.h"
#include "runtime/adapters/malloc/sampling.h"
#include "runtime/adapters/mmap/mmap.h"
#include "runtime/adapters/ocaml/ocaml.h"
#include "runtime/adapters/python/python.h"
#include "runtime/preload/arrivals.h"

bool mmap_is_for_blocks(const void *caller)
{
    return next_is_allocator((uintptr_t)caller) || libgc_holds_heap(caller) ||
           ocaml_holds_heap(caller) || python_holds_heap(caller);
}

static void offer_module(const struct link_map *module)
{
    ocaml_meet(module);
    libgc_meet(module);
    python_meet(module);
}

/* malloc comes first, since the others may allocate. It and Boehm also start at their first call,
 * if that comes before this. */
__attribute__((constructor)) static void start_adapters(void)
{
    sampling_start(ocaml_holds_heap);
    ocaml_start();
    libgc_start();
    python_start(&(struct malloc_witness){sampling_mark, sampling_has_passed});
    arrivals_watch(offer_module);
}
