/* The blocks that have not died, by their numbers.
 *
 * Most blocks die before many more are born, so the latest are found in a ring. Only those that
 * outlive a turn of it are hashed.
 */
#ifndef TOOLS_ANALYSIS_LIVE_BLOCKS_H
#define TOOLS_ANALYSIS_LIVE_BLOCKS_H

#include "tools/analysis/analysis.h"

enum { LIVE_RING = 1 << 14 };

/* One that the filter rejects is kept too, for the file's own figures. */
struct live_block {
    struct block block;  /* its row is NO_ROW if it is rejected, or has ended */
    uint64_t born_after; /* the file's peak_serial before it was born */
    uint64_t number;
    enum {
        SLOT_FREE,
        SLOT_LIVE,
        SLOT_AWAITED, /* another domain has told its fate, and its allocation is yet to come */
    } use;
    uint32_t next_free;
};

/* A zeroed struct is an empty one. */
struct live_blocks {
    struct live_block *slots; /* from 1 to `count` */
    size_t count;
    size_t capacity;
    uint32_t first_free;
    struct map older;
    uint32_t ring[LIVE_RING];
};

/* Sets only the block's `number`. Every other block may move. */
struct live_block *live_blocks_add(struct live_blocks *live, uint64_t number);
void live_blocks_remove(struct live_blocks *live, struct live_block *block);
/* Leaves an empty table. */
void live_blocks_free(struct live_blocks *live);

static inline struct live_block *live_blocks_find(const struct live_blocks *live, uint64_t number)
{
    uint32_t slot = live->ring[number % LIVE_RING];
    if (slot == 0 || live->slots[slot].number != number)
        slot = map_get(&live->older, number);
    return slot ? &live->slots[slot] : NULL;
}

#endif
