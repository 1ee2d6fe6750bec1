/* Finds the blocks of mimalloc 2, from 2.0.9 on, without its symbols.
 *
 * Its memory is in aligned segments, which are cut into slices. A segment begins with a record for
 * each slice, and a run of slices is a page of blocks of one size. A free block is in one of its
 * page's three lists, or in the delayed list of the page's heap.
 */
#ifndef TOOLS_HEAPS_MIMALLOC_MIMALLOC_H
#define TOOLS_HEAPS_MIMALLOC_MIMALLOC_H

#include "tools/heaps/heap.h"

enum { MIMALLOC_SLICE_BYTES = 64 * 1024 };

struct mimalloc_segment {
    struct span span;
    uint64_t records; /* the address of the first slice's */
    uint64_t header_slices, record_count;
    uint64_t page_count; /* 0 in one that has been freed */
    uint64_t thread;     /* 0 if that has ended */
    uint64_t key;        /* a random number of its copy of mimalloc */
    uint64_t key_place;  /* where a module's data has that */
};

struct mimalloc_segments {
    struct mimalloc_segment *items; /* by address */
    size_t count, capacity;
};

/* `segments` starts as zeros. */
void mimalloc_find_segments(const struct process_layout *layout,
                            struct mimalloc_segments *segments);

#endif
