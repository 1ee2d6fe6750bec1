/* Finds the blocks of gperftools' tcmalloc, from 2.7 on, without its symbols.
 *
 * A page map leads from each span's first page to its record. A span is free, one large block, or
 * cut into blocks of one size class. Each class has a central list of its spans. A free block is in
 * the list of its span, in a batch that its central list keeps, or in a thread's cache.
 */
#ifndef TOOLS_HEAPS_TCMALLOC_TCMALLOC_H
#define TOOLS_HEAPS_TCMALLOC_TCMALLOC_H

#include "tools/heaps/heap.h"

enum {
    TCMALLOC_PAGE_BYTES = 8192,
    TCMALLOC_MOST_CLASSES = 128,
    TCMALLOC_ROOT_ENTRIES = 1 << 17,
    TCMALLOC_LEAF_ENTRIES = 1 << 18,
    TCMALLOC_MOST_BATCHES = 64,
};

struct tcmalloc_span {
    uint64_t first_page, page_count;
    uint64_t next, previous;
    uint64_t free_list;
    uint16_t taken_count; /* of blocks that are not in that list */
    uint8_t size_class;   /* 0 for one large block */
    uint8_t flags;
};

/* These lie in a row, by class. */
struct tcmalloc_central_list {
    uint32_t lock;
    uint64_t size_class;
    struct tcmalloc_span full_spans, other_spans; /* the heads of two rings */
    uint64_t span_count, free_count;
    struct {
        uint64_t first, last;
    } batches[TCMALLOC_MOST_BATCHES];
    uint32_t batch_count;
    char rest[60];
};
_Static_assert(sizeof(struct tcmalloc_central_list) == 1216, "as in CentralFreeListPadded");

struct tcmalloc_heap {
    struct target *target;
    struct span data; /* the segment that has the following */
    uint64_t central_lists, page_map;
    uint32_t class_bytes[TCMALLOC_MOST_CLASSES];
    unsigned class_count;
};

/* Set `target` and `data`. Returns whether that segment has a tcmalloc which is in use. */
bool tcmalloc_find(struct tcmalloc_heap *tcmalloc);

static inline uint64_t tcmalloc_central_list_at(const struct tcmalloc_heap *tcmalloc,
                                                unsigned size_class)
{
    return tcmalloc->central_lists + size_class * sizeof(struct tcmalloc_central_list);
}

#endif
