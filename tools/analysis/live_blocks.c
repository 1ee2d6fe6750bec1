#include "tools/analysis/live_blocks.h"

#include "tools/cli/memory.h"

#include <stdlib.h>
#include <string.h>

static uint32_t take_slot(struct live_blocks *live)
{
    uint32_t slot = live->first_free;
    if (slot) {
        live->first_free = live->slots[slot].next_free;
        return slot;
    }
    if (++live->count >= live->capacity) {
        live->capacity = 2 * live->capacity + 64;
        live->slots = must_realloc(live->slots, live->capacity, sizeof *live->slots);
    }
    return live->count;
}

struct live_block *live_blocks_add(struct live_blocks *live, uint64_t number)
{
    uint32_t *place = &live->ring[number % LIVE_RING];
    if (*place)
        map_set(&live->older, live->slots[*place].number, *place);
    *place = take_slot(live);
    live->slots[*place].number = number;
    return &live->slots[*place];
}

void live_blocks_remove(struct live_blocks *live, struct live_block *block)
{
    uint32_t slot = block - live->slots;
    uint32_t *place = &live->ring[block->number % LIVE_RING];
    if (*place == slot)
        *place = 0;
    else
        map_take(&live->older, block->number);
    block->use = SLOT_FREE;
    block->next_free = live->first_free;
    live->first_free = slot;
}

void live_blocks_free(struct live_blocks *live)
{
    free(live->slots);
    map_free(&live->older);
    memset(live, 0, sizeof *live);
}
