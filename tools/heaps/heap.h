/* All that the search needs from a kind of heap. docs/architecture.md says how to add one. */
#ifndef TOOLS_HEAPS_HEAP_H
#define TOOLS_HEAPS_HEAP_H

#include "tools/heaps/block_index.h"
#include "tools/heaps/root_set.h"
#include "trace/allocators.h"

/* One heap of a target. Set the first two members and the blocks' grain, and zero the rest. */
struct heap {
    struct process_layout *layout;
    uint64_t function; /* from its entry in the process's heap directory */

    /* The walker's results. */
    struct block_index blocks;
    struct spans own; /* the allocator's memory and tables, which are no roots */
    struct root_set roots;
    const char *unreached_path; /* if blocks that no root reaches may be alive, why; or NULL */
};

struct heap_walker {
    const char *name;
    enum allocator allocator; /* whose samples are in this heap */
    unsigned grain_bytes;     /* see struct block_index */
    bool makes_calls;         /* it needs target_call(), so it cannot walk a core */

    /* Whether the allocator's `function` is this heap's. The process is running. NULL means yes. */
    bool (*is_present)(const struct modules *modules, uint64_t function);

    /* Fills in the results, and checks them against the allocator's own totals. Returns NULL, or a
     * new string that tells the user why the heap cannot be searched. */
    char *(*walk)(struct heap *heap);
};

#define HEAP(name) extern const struct heap_walker name##_walker;
#include "tools/heaps/heaps.def"
#undef HEAP

/* Returns NULL and sets *walker, or returns a new string that says why none will do. */
char *heap_choose_walker(enum allocator allocator, const struct modules *modules, uint64_t function,
                         const struct heap_walker **walker);

void heap_free(struct heap *heap);

/* For walkers: the message for a total that the allocator, `who`, counts differently; or NULL. */
char *heap_compare_total(const char *what, uint64_t found, const char *who, uint64_t counted);

#endif
