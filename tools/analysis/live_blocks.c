#include "tools/analysis/live_blocks.h"

#include "tools/support/memory.h"

#include <stdlib.h>

/* From this many blocks on, the index gives up some speed to take less memory. */
enum { MANY_BLOCKS = 1 << 21 };

static uint32_t take_slot(struct live_blocks *live)
{
    uint32_t slot = live->first_free;
    if (slot) {
        live->first_free = live->slots[slot].next_free;
        return slot;
    }
    if (live->count == live->capacity) {
        live->older.table.dense = live->count >= MANY_BLOCKS;
        live->capacity *= 2;
        live->slots = must_realloc(live->slots, live->capacity, sizeof *live->slots);
    }
    return live->count++;
}

struct live_block *live_blocks_add(struct live_blocks *live, uint64_t number)
{
    if (live->count == 0) {
        live->slots = must_alloc(LIVE_RING, sizeof *live->slots);
        live->count = live->capacity = LIVE_RING;
    }
    size_t place = number % LIVE_RING;
    if (live->slots[place].use != SLOT_FREE) {
        uint32_t slot = take_slot(live);
        live->slots[slot] = live->slots[place];
        map_set(&live->older, live->slots[slot].number, slot);
    }
    live->slots[place].number = number;
    return &live->slots[place];
}

void live_blocks_remove(struct live_blocks *live, struct live_block *block)
{
    block->use = SLOT_FREE;
    uint32_t slot = block - live->slots;
    if (slot >= LIVE_RING) {
        map_take(&live->older, block->number);
        block->next_free = live->first_free;
        live->first_free = slot;
    }
}

void live_blocks_free(struct live_blocks *live)
{
    free(live->slots);
    map_free(&live->older);
    *live = (struct live_blocks){0};
}
