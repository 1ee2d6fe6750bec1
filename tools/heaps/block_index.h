/* Where a heap's blocks are.
 *
 * A heap is a number of extents, each cut without gaps into parcels: blocks, and the free memory
 * between them. Parcels are numbered in the order of their addition. An extent has a bit for each
 * 16 bytes, set where a parcel begins, and a count of the bits before each word of those. So a
 * pointer leads to its parcel's number in one step, at a cost of 1.6% of the heap.
 */
#ifndef TOOLS_HEAPS_BLOCK_INDEX_H
#define TOOLS_HEAPS_BLOCK_INDEX_H

#include "tools/support/spans.h"

enum { PARCEL_GRAIN_BYTES = 16 };
enum { PARCELS_MOST = INT32_MAX };
#define NO_PARCEL UINT32_MAX

enum parcel_kind {
    PARCEL_FREE,
    PARCEL_BLOCK,
    PARCEL_LEAF,      /* a block whose contents keep nothing alive */
    PARCEL_ROOT,      /* a block that lives though nothing points to it */
    PARCEL_ROOT_LEAF, /* both */
};

struct extent {
    struct span span;
    uint32_t first_parcel, parcel_count;
    /* At the end of each parcel, the bytes that are the allocator's and not the block's. */
    uint32_t tail_bytes;
    struct parcel_marks *marks; /* NULL while there is one parcel */
    size_t mark_capacity;
};

/* Zeros at first. */
struct parcels {
    struct extent *extents;
    size_t extent_count, extent_capacity;
    uint8_t *kinds; /* by parcel */
    size_t count, kind_capacity;
    uint64_t bytes; /* of all extents */

    /* Set by parcels_index(). */
    const struct extent **by_address;
    const struct extent *last_found;
    struct span bounds;
};

struct parcel {
    uint32_t number;
    struct span block; /* without the tail */
};

/* Begins an extent, which overlaps no other. Addresses and sizes are multiples of the grain. */
void parcels_begin_extent(struct parcels *parcels, uint64_t start, uint32_t tail_bytes);
/* Adds a parcel at the end of the latest extent. */
void parcels_append(struct parcels *parcels, uint64_t bytes, enum parcel_kind kind);

/* Comes after additions, and before any of the following. */
void parcels_index(struct parcels *parcels);

/* The parcel that holds an address, or NO_PARCEL. Sets *left_bytes to the distance from there to
 * the end of the block, if that is at most 8, and otherwise to a larger number. It is 0 within the
 * tail. */
uint32_t parcels_find(struct parcels *parcels, uint64_t address, unsigned *left_bytes);
/* The same, for an address at which a parcel must begin. */
uint32_t parcels_find_start(struct parcels *parcels, uint64_t address);

/* Makes a later parcels_find() of this address faster, if it is in the same extent as the last. */
void parcels_prefetch(const struct parcels *parcels, uint64_t address);

struct parcel parcels_get(const struct parcels *parcels, uint32_t number);
/* Steps through an extent, faster than parcels_get(). Begin with a `parcel` of zeros. */
bool parcels_next(const struct extent *extent, struct parcel *parcel);

void parcels_free(struct parcels *parcels);

#endif
