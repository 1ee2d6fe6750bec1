/* Finds for each block of a heap the pointer by which the roots first reach it.
 *
 * The search is conservative: any aligned word that points into a block keeps it. So a block that
 * is not reached is certainly unreachable, and one stray word can hide any number of those.
 *
 * To read another process costs a system call, and a search goes from block to block at random. So
 * the heap is first read from end to end, and the pointers of its small blocks are packed into a
 * few bytes each. Large blocks, and those for which the budget has no room, are read when they are
 * reached.
 */
#ifndef TOOLS_PATHS_HEAP_SEARCH_H
#define TOOLS_PATHS_HEAP_SEARCH_H

#include "tools/heaps/heap.h"

/* A parent with this bit is the number of a group of roots, or else PARENT_NONE. */
#define PARENT_IS_ROOT (UINT32_C(1) << 31)
#define PARENT_NONE UINT32_MAX

struct parent_link {
    uint32_t parent;
    uint32_t word;  /* of the parent, that points here */
    uint32_t spare; /* used by the search, and free for its caller afterwards */
};

enum { MARK_REACHED = 1, MARK_DOUBTED = 2 };

/* Set the first group, and zero the rest. */
struct heap_search {
    struct target *target;
    struct block_index *blocks;
    const struct root_set *roots;

    /* By block. */
    uint8_t *marks;
    struct parent_link *links; /* of those that are reached */
    uint8_t *sizes;            /* in grains, modulo 256: enough to tell most sizes apart */
};

void heap_search_run(struct heap_search *search);
void heap_search_free(struct heap_search *search);

#endif
