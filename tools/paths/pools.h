/* Objects inside large blocks.
 *
 * A pool's chunk joins objects that have nothing to do with each other.
 * So where a typed pointer leads to a small object in a large block, the object becomes a node of
 * its own, a part. The block keeps only the remainder. A slab is a pool whose objects are all
 * known beforehand, as slices of one size.
 */
#ifndef TOOLS_PATHS_POOLS_H
#define TOOLS_PATHS_POOLS_H

#include "tools/paths/heap_graph.h"

#define NO_NODE UINT32_MAX

struct pool_part {
    uint64_t entry;
    uint32_t pool;
    uint32_t own_bytes;        /* less what earlier parts cover */
    const struct field *field; /* that first pointed to it; NULL for a slice */
};

struct slab_layout {
    uint32_t first_entry, slice_bytes, slice_count;
    uint32_t footer_entry; /* where the allocator's own words begin; 0 if the pool is no slab */
};

struct pool {
    uint32_t block;
    struct span span;
    uint64_t part_count, part_bytes;
    uint64_t *covered; /* a bit for each word */
    struct slab_layout slab;
    uint32_t first_slice; /* its node */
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

static inline bool pools_is_slice(const struct pools *pools, uint32_t node)
{
    const struct pool_part *part = pools_part(pools, node);
    return part && !part->field;
}

/* The block must be a pool. */
const struct pool *pools_get(const struct pools *pools, uint32_t block);
bool pool_covers(const struct pool *pool, uint64_t offset);
/* The part that is at this place of such a block, or NO_NODE. */
uint32_t pools_find(const struct pools *pools, uint32_t block, uint64_t entry);

/* Returns the new node, which has the type that the field gives it. */
uint32_t pools_add(struct pools *pools, struct block_types *types, uint32_t block, uint64_t entry,
                   const struct field *field);
/* Makes a part of each slice. */
void pools_add_slab(struct pools *pools, struct block_types *types, uint32_t block,
                    struct slab_layout layout);
/* Returns false if no slice is in use there. */
bool pools_free_slice(struct pools *pools, uint32_t block, uint64_t entry);
void pools_free(struct pools *pools);

#endif
