#include "tools/paths/pools.h"

#include "tools/support/memory.h"

enum {
    LEAST_BUDGET = 256 * 1024,
    HEAP_BYTES_PER_PART = 512,
    MOST_WORDS_BACK = 512, /* from a pointer into a part, to its start */
};

size_t pools_budget(const struct block_index *blocks)
{
    return MIN(MAX(LEAST_BUDGET, blocks->bytes / HEAP_BYTES_PER_PART), MOST_BLOCKS - blocks->count);
}

const struct pool *pools_get(const struct pools *pools, uint32_t block)
{
    return &pools->items[map_get(&pools->by_block, block) - 1];
}

bool pool_covers(const struct pool *pool, uint64_t offset)
{
    uint64_t word = offset / WORD_BYTES;
    return pool->covered[word / 64] >> word % 64 & 1;
}

static uint32_t find_slice(const struct pools *pools, const struct pool *pool, uint64_t entry)
{
    uint64_t index = (entry - pool->slab.first_entry) / pool->slab.slice_bytes;
    if (index >= pool->slab.slice_count)
        return NO_NODE;
    uint32_t node = pool->first_slice + index;
    return pools->graph->nodes[node].type == NO_BLOCK_TYPE ? NO_NODE : node;
}

uint32_t pools_find(const struct pools *pools, uint32_t block, uint64_t entry)
{
    const struct pool *pool = pools_get(pools, block);
    if (pool->slab.footer_entry)
        return find_slice(pools, pool, entry);
    entry &= -(uint64_t)WORD_BYTES;
    for (int i = 0; i < MOST_WORDS_BACK && pool_covers(pool, entry); i++, entry -= WORD_BYTES) {
        uint32_t part = map_get(&pools->by_address, pool->span.start + entry);
        if (part || entry == 0)
            return part ? pools->graph->heap->blocks.count + part - 1 : NO_NODE;
    }
    return NO_NODE;
}

static struct pool *find_or_add(struct pools *pools, uint32_t block)
{
    struct graph_node *node = &pools->graph->nodes[block];
    if (!node->is_pool) {
        struct span span = block_index_get(&pools->graph->heap->blocks, block).span;
        size_t words = (span.end - span.start) / WORD_BYTES;
        APPEND(pools->items, pools->count, pools->capacity,
               (struct pool){block, span, .covered = must_alloc(words / 64 + 1, sizeof(uint64_t))});
        map_set(&pools->by_block, block, pools->count);
        node->is_pool = true;
    }
    return &pools->items[map_get(&pools->by_block, block) - 1];
}

/* Returns how many bytes were not covered before. */
static uint64_t cover(struct pool *pool, uint64_t entry, uint64_t bytes)
{
    uint64_t fresh = 0;
    for (uint64_t word = entry / WORD_BYTES; word < (entry + bytes) / WORD_BYTES; word++) {
        fresh += pool_covers(pool, word * WORD_BYTES) ? 0 : WORD_BYTES;
        pool->covered[word / 64] |= UINT64_C(1) << word % 64;
    }
    return fresh;
}

/* The object may be of a class that is derived from the one that the pointer names. */
static uint32_t evident_type(struct pools *pools, struct block_types *types, struct span room,
                             const struct pointee *pointee)
{
    uint64_t bytes = roundup(pointee_bytes(pointee), WORD_BYTES), vtable = 0;
    if (pointee->place == PLACE_ALONE && type_is_polymorphic(types->types, pointee->type)) {
        uint64_t word = target_word(pools->graph->heap->layout->target, room.start);
        vtable = heap_graph_vtable(pools->graph, word);
        uint32_t type = block_types_evident(types, bytes, vtable);
        bytes = MAX(bytes, pointee_bytes(&types->items[type].layout.object));
    }
    return block_types_evident(types, MIN(bytes, room.end - room.start), vtable);
}

uint32_t pools_add(struct pools *pools, struct block_types *types, uint32_t block, uint64_t entry,
                   const struct field *field)
{
    struct pool *pool = find_or_add(pools, block);
    struct span room = {pool->span.start + entry, pool->span.end};
    uint32_t type = evident_type(pools, types, room, &field->pointee);
    uint64_t own_bytes = cover(pool, entry, types->items[type].layout.bytes);
    pool->part_count++;
    pool->part_bytes += own_bytes;

    uint32_t node = pools->graph->heap->blocks.count + pools->part_count;
    APPEND(pools->parts, pools->part_count, pools->part_capacity,
           (struct pool_part){entry, block, own_bytes, field});
    map_set(&pools->by_address, room.start, pools->part_count);
    pools->graph->nodes[node] = (struct graph_node){.references = NOT_PACKED, .type = type};
    return node;
}

void pools_add_slab(struct pools *pools, struct block_types *types, uint32_t block,
                    struct slab_layout layout)
{
    struct pool *pool = find_or_add(pools, block);
    pool->slab = layout;
    pool->first_slice = pools->graph->heap->blocks.count + pools->part_count;
    pool->part_count = layout.slice_count;
    pool->part_bytes =
        cover(pool, layout.first_entry, (uint64_t)layout.slice_count * layout.slice_bytes);
    uint32_t type = block_types_evident(types, layout.slice_bytes, 0);
    for (uint32_t i = 0; i < layout.slice_count; i++) {
        uint32_t entry = layout.first_entry + i * layout.slice_bytes;
        APPEND(pools->parts, pools->part_count, pools->part_capacity,
               (struct pool_part){entry, block, layout.slice_bytes, NULL});
        pools->graph->nodes[pool->first_slice + i] =
            (struct graph_node){.references = NOT_PACKED, .type = type, .doubt = DOUBT_SLICE};
    }
}

bool pools_free_slice(struct pools *pools, uint32_t block, uint64_t entry)
{
    struct pool *pool = find_or_add(pools, block);
    uint32_t node = find_slice(pools, pool, entry);
    if (node == NO_NODE)
        return false;
    pools->graph->nodes[node].type = NO_BLOCK_TYPE;
    pool->part_bytes -= pool->slab.slice_bytes;
    return true;
}

void pools_free(struct pools *pools)
{
    for (size_t i = 0; i < pools->count; i++)
        free(pools->items[i].covered);
    free(pools->items);
    free(pools->parts);
    map_free(&pools->by_block);
    map_free(&pools->by_address);
}
