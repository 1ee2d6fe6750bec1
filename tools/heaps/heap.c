#include "tools/heaps/heap.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct heap_walker *const walkers[] = {
#define HEAP(name) &name##_walker,
#include "tools/heaps/heaps.def"
#undef HEAP
};

/* Without a walker, free blocks would pass for live ones and the allocator's tables for roots.
 * Paths would run through freed memory, and no leak would show. */
char *heap_choose_walker(enum allocator allocator, const struct modules *modules, uint64_t function,
                         const struct heap_walker **walker)
{
    char known[256] = "";
    for (size_t i = 0; i < LENGTH_OF(walkers); i++) {
        if (walkers[i]->allocator != allocator)
            continue;
        if (!walkers[i]->is_present || walkers[i]->is_present(modules, function)) {
            *walker = walkers[i];
            return NULL;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s's", used ? " or " : "", walkers[i]->name);
    }
    const struct module *module = modules_at(modules, function);
    return must_format(
        "its %s is that of %s, and only %s heap can be searched: run it without that allocator",
        allocator_traits(allocator)->name, module ? basename(module->path) : "an unknown library",
        known);
}

void heap_free(struct heap *heap)
{
    block_index_free(&heap->blocks);
    spans_free(&heap->own);
    root_set_free(&heap->roots);
}

char *heap_compare_total(const char *what, uint64_t found, const char *who, uint64_t counted)
{
    if (found == counted)
        return NULL;
    return must_format("the heap is corrupted or was changing: a walk finds %" PRIu64
                       " %s, and %s counts %" PRIu64,
                       found, what, who, counted);
}
