/* Objects inside large blocks.
 *
 * A pool's chunk or a page of GLib's slices joins objects that have nothing to do with each other.
 * So where a typed pointer leads to a small object in a large block, the object becomes a node of
 * its own, a part. The block keeps only the remainder.
 */
#ifndef TOOLS_PATHS_POOLS_H
#define TOOLS_PATHS_POOLS_H

#include "tools/paths/heap_graph.h"

#define NO_NODE UINT32_MAX

struct pool_part {
    uint64_t entry;
    uint32_t pool;
    uint32_t own_bytes;        /* less what earlier parts cover */
    const struct field *field; /* that first pointed to it */
};

struct pool {
    uint32_t block;
    struct span span;
    uint64_t part_count, part_bytes;
    uint64_t *covered; /* a bit for each word */
};

/* Set the first group, and zero the rest. Parts are numbered as nodes, after the blocks. */
struct pools {
    struct heap_graph *graph;
    size_t most_parts;

    struct pool *items;
    size_t count, capacity;
    struct pool_part *parts;
    size_t part_count, part_capacity;
    struct map by_block, by_address;
};

/* How many parts a heap may have, for a small share of its size. */
size_t pools_budget(const struct block_index *blocks);

/* NULL if the node is a block. */
static inline const struct pool_part *pools_part(const struct pools *pools, uint32_t node)
{
    size_t first = pools->graph->heap->blocks.count;
    return node < first ? NULL : &pools->parts[node - first];
}

/* The block must have parts. */
const struct pool *pools_get(const struct pools *pools, uint32_t block);
bool pool_covers(const struct pool *pool, uint64_t offset);
/* The part that is at this place of such a block, or NO_NODE. */
uint32_t pools_find(const struct pools *pools, uint32_t block, uint64_t entry);

/* Returns the new node, which has the type that the field gives it. */
uint32_t pools_add(struct pools *pools, struct block_types *types, uint32_t block, uint64_t entry,
                   const struct field *field);
void pools_free(struct pools *pools);

#endif
