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
#ifndef TOOLS_PATHS_SEARCH_H
#define TOOLS_PATHS_SEARCH_H

#include "tools/heaps/block_index.h"
#include "tools/paths/roots.h"

/* A parent with this bit is the number of a group of roots, or else PARENT_NONE. */
#define PARENT_IS_ROOT (UINT32_C(1) << 31)
#define PARENT_NONE UINT32_MAX

struct link {
    uint32_t parent;
    uint32_t word;  /* of the parent, that points here */
    uint32_t spare; /* the search's own, and afterwards its caller's */
};

enum { MARK_REACHED = 1, MARK_DOUBTED = 2, MARK_SAMPLED = 4 };

/* Set the first group, and zero the rest. */
struct search {
    struct frozen *frozen;
    struct parcels *parcels;
    const struct roots *roots;

    /* By parcel. */
    uint8_t *marks;
    struct link *links; /* of those that are reached */
    uint8_t *sizes;     /* equal for blocks of one size, and seldom for others */
};

void search_run(struct search *search);
void search_free(struct search *search);

#endif
