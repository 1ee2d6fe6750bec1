/* The blocks that have not died, by their numbers.
 *
 * Most blocks die before many more are born, so the latest are kept in a ring, which is read and
 * written nearly in order. Only those that outlive a turn of it are moved out, and hashed.
 */
#ifndef TOOLS_ANALYSIS_LIVE_BLOCKS_H
#define TOOLS_ANALYSIS_LIVE_BLOCKS_H

#include "tools/analysis/analysis.h"

enum { LIVE_RING = 1 << 13 };

enum slot_use {
    SLOT_FREE,
    SLOT_LIVE,
    SLOT_AWAITED, /* promoted or dead in another domain, before its allocation was read */
};

/* What a struct block is made from when it is shown. These are most of a view's memory, so they
 * hold nothing that can be worked out. One that the filter rejects is kept too, for the file's own
 * figures. */
struct live_block {
    uint64_t number;
    uint64_t words; /* with the header */
    uint64_t samples;
    union {
        uint64_t born_us;
        uint64_t died_us;   /* of an awaited one */
        uint32_t next_free; /* of a free slot */
    };
    uint32_t row; /* NO_ROW if it is rejected, or has ended */
    stack_id stack;
    uint64_t birth : 52; /* how many allocations had been read, its own included */
    unsigned use : 2;
    unsigned heap : 2;
    bool promoted : 1, reached : 1, unreachable : 1, died : 1, restated : 1, dies_late : 1;
    bool lost : 1;
    bool held : 1; /* not credited to its row until its thread's name is known */
};

/* A zeroed struct is an empty one. */
struct live_blocks {
    struct live_block *slots; /* the ring, and then the older blocks */
    size_t count;
    size_t capacity;
    uint32_t first_free; /* among the older; 0 if there is none */
    struct map older;
};

/* The caller must set all of the block but its `number`. Every other block may move. */
struct live_block *live_blocks_add(struct live_blocks *live, uint64_t number);
void live_blocks_remove(struct live_blocks *live, struct live_block *block);
/* Leaves an empty table. */
void live_blocks_free(struct live_blocks *live);

static inline struct live_block *live_blocks_find(const struct live_blocks *live, uint64_t number)
{
    if (live->count == 0)
        return NULL;
    struct live_block *block = &live->slots[number % LIVE_RING];
    if (block->number == number && block->use != SLOT_FREE)
        return block;
    uint32_t slot = map_get(&live->older, number);
    return slot ? &live->slots[slot] : NULL;
}

#endif
