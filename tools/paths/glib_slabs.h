/* The slabs of GLib's slice allocator, which GLib had until 2.76.
 *
 * A slab is a block of malloc that is cut into slices of one size, and the slabs of each size form
 * a ring. Taken as plain blocks, they would let any one slice hold all the others, and no slice
 * could be lost. So each slice becomes a part of its slab, as in a pool.
 */
#ifndef TOOLS_PATHS_GLIB_SLABS_H
#define TOOLS_PATHS_GLIB_SLABS_H

#include "tools/paths/pools.h"

/* Zeros at first. */
struct glib_slabs {
    struct glib_slab *items;
    size_t count, capacity;
    struct map by_block;
    size_t slice_count; /* of those that will be cut */
};

/* It finds at most `most_slices` to cut. Other slabs stay whole, and hold nothing for certain. */
void glib_slabs_find(struct glib_slabs *slabs, struct heap *heap, size_t most_slices);
/* The graph must have been read, with room for `slice_count` more nodes. */
void glib_slabs_cut(struct glib_slabs *slabs, struct pools *pools, struct block_types *types);
void glib_slabs_free(struct glib_slabs *slabs);

#endif
