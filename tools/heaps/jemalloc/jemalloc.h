/* Finds the blocks of jemalloc 5.2 and 5.3, without its symbols.
 *
 * jemalloc keeps nothing of its own beside a block. Its metadata is in mappings that describe
 * themselves. A page map leads from each extent's first page to a record, which says whether the
 * extent is free, one large block, or a slab of small ones. A process may have several copies of
 * jemalloc, each with its own map.
 */
#ifndef TOOLS_HEAPS_JEMALLOC_JEMALLOC_H
#define TOOLS_HEAPS_JEMALLOC_JEMALLOC_H

#include "tools/heaps/heap.h"

enum { JEMALLOC_SLAB_MOST_BLOCKS = 512, JEMALLOC_LEAST_LARGE_BYTES = 16 * 1024 };

struct jemalloc_heap {
    struct process_layout *layout;
    struct spans metadata; /* in order */
    struct spans leaves;   /* of the page maps; they are within the metadata */
    uint64_t *maps;        /* the address of each one's root */
    size_t map_count, map_capacity;
};

/* extent_t in 5.2, and edata_t in 5.3. */
struct jemalloc_record {
    uint64_t bits;
    uint64_t address; /* a large block may begin anywhere in its first page */
    uint64_t bytes;   /* the bits below a page's size are a serial number */
    uint64_t links[5];
    uint64_t free_slots[JEMALLOC_SLAB_MOST_BLOCKS / 64];
};

struct jemalloc_extent {
    struct span span;
    struct jemalloc_record record;
    unsigned size_class; /* by the page map, as is the next */
    bool is_slab;
    bool has_last_page; /* the map gives the same record for it */
};

struct jemalloc_extents {
    struct jemalloc_extent *items; /* by address */
    size_t count, capacity;
};

/* Set `layout`, and zero the rest. Returns whether there is a page map. */
bool jemalloc_find(struct jemalloc_heap *jemalloc);
void jemalloc_free(struct jemalloc_heap *jemalloc);

/* Adds every extent of one page map, in use or not. */
void jemalloc_list_extents(struct jemalloc_heap *jemalloc, uint64_t map,
                           struct jemalloc_extents *extents);

/* Marks the blocks in caches as free, and the caches too. Returns NULL, or a new string. */
char *jemalloc_empty_caches(struct jemalloc_heap *jemalloc, struct heap *heap);

static inline bool jemalloc_is_metadata(const struct jemalloc_heap *jemalloc, uint64_t address)
{
    return SPAN_FIND(jemalloc->metadata.items, jemalloc->metadata.count, address) != NULL;
}

#endif
