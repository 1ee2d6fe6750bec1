/* How a sampled block is reached: what the search finds, and tools/paths/names/ puts in words. */
#ifndef TOOLS_PATHS_CHAIN_H
#define TOOLS_PATHS_CHAIN_H

#include "tools/heaps/root_set.h"

struct heap_root {
    enum root_kind kind;
    uint64_t address; /* of the word that points to the first hop, or 0 if that is not in memory */
    const struct target_thread *thread; /* for the three kinds that belong to one */
};

struct heap_hop {
    uint64_t address; /* of the block's first byte */
    uint64_t bytes;   /* that can be used, so a little more than were asked for */
    uint64_t entry;   /* where in this block the pointer before it points; mostly 0 */
    uint64_t offset;  /* in this block, of the pointer to the next hop; 0 in the last hop */
    /* So many hops are left out after this one, because each had the size and the offset of a hop
     * just before it, as in a list. The first and the last few hops of a chain are never left out.
     */
    uint64_t skipped;
};

enum { CHAIN_MAX_HOPS = 112 };

/* One of the shortest. The last hop is the sampled block. */
struct heap_chain {
    struct heap_root root;
    size_t length; /* at least 1 */
    struct heap_hop hops[CHAIN_MAX_HOPS];
};

#endif
