/* Where a heap's blocks are.
 *
 * A heap is a number of extents, each cut without gaps into blocks, used and free. Blocks are
 * numbered in the order of their addition. An extent has a bit for each grain, set where a block
 * begins, and a count of the bits before each word of those. So a pointer leads to its block's
 * number in one step, at a cost of 1.6% of the heap with a grain of 16 bytes.
 */
#ifndef TOOLS_HEAPS_BLOCK_INDEX_H
#define TOOLS_HEAPS_BLOCK_INDEX_H

#include "tools/support/spans.h"

enum { MOST_BLOCKS = INT32_MAX };
#define NO_BLOCK UINT32_MAX

enum block_kind {
    BLOCK_FREE,
    BLOCK_USED,
    BLOCK_LEAF,      /* a block whose contents keep nothing alive */
    BLOCK_ROOT,      /* a block that lives though nothing points to it */
    BLOCK_ROOT_LEAF, /* both */
};

/* Where in a block an address is. The start of a block is always in its body. */
enum block_part { PART_BODY, PART_LAST_WORD, PART_TAIL };

struct heap_extent {
    struct span span;
    uint32_t first_block, block_count;
    /* At the end of each block, the bytes that are the allocator's and not the block's. */
    uint32_t tail_bytes;
    unsigned grain_bits;
    struct block_marks *marks; /* NULL while there is one block */
    size_t mark_capacity;
};

/* Set `grain_bytes`, and zero the rest. */
struct block_index {
    /* Of the next extent: a power of two from 8, which divides its every address and size. */
    unsigned grain_bytes;
    struct heap_extent *extents;
    size_t extent_count, extent_capacity;
    uint8_t *kinds; /* by block */
    size_t count, kind_capacity;
    uint64_t bytes; /* of all extents */

    /* Set by block_index_finish(). */
    struct extent_place *by_address;
    const struct heap_extent *last_found;
    struct span bounds;
};

struct indexed_block {
    uint32_t number;
    struct span span; /* without the tail */
};

/* Begins an extent, which overlaps no other. The tail is at least 8 bytes less than the grain. */
void block_index_begin_extent(struct block_index *index, uint64_t start, uint32_t tail_bytes);
/* Adds a block at the end of the latest extent. */
void block_index_append(struct block_index *index, uint64_t bytes, enum block_kind kind);

/* Comes after additions, and before any of the following. */
void block_index_finish(struct block_index *index);

/* The block that holds an address, or NO_BLOCK. Also sets *part, unless that is NULL. */
uint32_t block_index_find(struct block_index *index, uint64_t address, enum block_part *part);
/* The same, for an address at which a block must begin. */
uint32_t block_index_find_start(struct block_index *index, uint64_t address);

/* How far into its block an address is. It must be in one. */
uint64_t block_index_entry(struct block_index *index, uint64_t address);

/* Makes a later block_index_find() of this address faster, if it is in the same extent as the last.
 */
void block_index_prefetch(const struct block_index *index, uint64_t address);

struct indexed_block block_index_get(const struct block_index *index, uint32_t number);
/* Steps through an extent, faster than block_index_get(). Begin with a `block` of zeros. */
bool block_index_next(const struct heap_extent *extent, struct indexed_block *block);

void block_index_free(struct block_index *index);

#endif
