#include "runtime/gc/nursery.h"

#include "runtime/gc/mutator.h"
#include "runtime/gc/stats.h"

#include <string.h>

/* A chunk is zeroed just before it is used, which brings it into the first-level cache. */
enum { MAX_CHUNK_BYTES = 32 * 1024, MIN_CHUNK_BYTES = YOUNG_MAX_WORDS * WORD_BYTES };

/* Below this, the fixed cost of a pause would begin to count. */
enum { MIN_BUDGET_WORDS = 16 * 1024 };

/* A remembered slot misses the cache, and so costs as much as promoting this many words. */
enum { SLOT_COST_WORDS = 32 };

/* A program that allocates less than this is spared a huge page that it may never need. */
enum { MIN_WARM_BLOCKS = 4 };

bool nursery_create(struct memgc_heap *heap)
{
    const struct options *options = &heap->options;
    struct nursery *nursery = &heap->nursery;
    size_t bytes = min_size(options->nursery_bytes * options->workers, options->limit_bytes / 8);
    size_t share = min_size(options->nursery_bytes, bytes);
    nursery->chunk_bytes = MAX_CHUNK_BYTES;
    while (nursery->chunk_bytes > MIN_CHUNK_BYTES &&
           (nursery->chunk_bytes > share / 16 || options->stress))
        nursery->chunk_bytes /= 2;
    nursery->bytes = bytes - bytes % nursery->chunk_bytes;
    /* Until it is known better, everything is taken to survive. */
    nursery->budget_words = min_size(share / WORD_BYTES, major_promotion_allowance(heap));
    nursery->expected_words = nursery->budget_words;
    nursery->start = (uintptr_t)os_map_aligned(nursery->bytes);
    return nursery->start != 0;
}

void nursery_free(struct nursery *nursery)
{
    os_unmap((void *)nursery->start, nursery->bytes);
}

static enum nursery_refill grant(struct memgc_heap *heap, uintptr_t *chunk)
{
    struct nursery *nursery = &heap->nursery;
    if (nursery->spent_words >= nursery->budget_words || nursery->granted_to == nursery->bytes)
        return NURSERY_FULL;
    size_t young_words = (nursery_granted_bytes(nursery) + nursery->chunk_bytes) / WORD_BYTES;
    if (heap_room_bytes(heap) < nursery->chunk_bytes ||
        !blocks_promise(&heap->space.blocks,
                        space_blocks_for_promotion(young_words, heap->options.workers)))
        return nursery_granted_bytes(nursery) ? NURSERY_FULL : NURSERY_NO_MEMORY;

    *chunk = nursery->start + nursery->granted_to;
    nursery->granted_to += nursery->chunk_bytes;
    nursery->touched_bytes = max_size(nursery->touched_bytes, nursery->granted_to);
    nursery_charge(nursery, nursery->chunk_bytes / WORD_BYTES);
    return NURSERY_REFILLED;
}

/* Page faults are the larger part of promotion into new memory, so they are taken beforehand. */
static void warm_old_space(struct memgc_heap *heap)
{
    const struct nursery *nursery = &heap->nursery;
    size_t young_blocks = nursery_granted_bytes(nursery) / BLOCK_BYTES;
    size_t wanted = young_blocks * (nursery->expected_words / BLOCK_WORDS) /
                    (nursery->budget_words / BLOCK_WORDS + 1);
    if (wanted >= MIN_WARM_BLOCKS)
        blocks_warm(&heap->space.blocks, wanted + wanted / 8, &heap->lock);
}

static void set_chunk(struct mutator *mutator, uintptr_t start, size_t bytes)
{
    mutator->inline_part.cursor_ = mutator->counted_to = start;
    mutator->chunk_end = start + bytes;
}

enum nursery_refill nursery_refill(struct mutator *self)
{
    struct memgc_heap *heap = self->heap;
    uintptr_t chunk = 0;
    mutator_settle(self);
    heap_lock(heap);
    stats_report_allocation(self);
    enum nursery_refill result = grant(heap, &chunk);
    warm_old_space(heap);
    heap_unlock(heap);
    if (result == NURSERY_REFILLED) {
        memset((void *)chunk, 0, heap->nursery.chunk_bytes);
        set_chunk(self, chunk, heap->nursery.chunk_bytes);
    }
    return result;
}

void nursery_empty(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        set_chunk(mutator, nursery->start, 0);
    if (heap->options.stress)
        poison((word *)(nursery->start + nursery->granted_from),
               nursery_granted_bytes(nursery) / WORD_BYTES);
    /* Under stress the next objects go further on, so that a stale reference meets the poison. */
    if (!heap->options.stress || nursery->granted_to > nursery->bytes / 2)
        nursery->granted_to = 0;
    nursery->granted_from = nursery->granted_to;
    blocks_promise(&heap->space.blocks, 0);
}

void nursery_set_budget(struct memgc_heap *heap, size_t promoted_words, size_t slots,
                        size_t wanted_words)
{
    struct nursery *nursery = &heap->nursery;
    unsigned workers = world_workers(heap);
    size_t words = min_size(heap->options.nursery_bytes * workers, nursery->bytes) / WORD_BYTES;
    size_t spent_words = max_size(min_size(nursery->spent_words, words), promoted_words);
    nursery->expected_words = 0;
    if (promoted_words > 0) {
        size_t paced_words =
            spent_words * wanted_words / (promoted_words + slots * SLOT_COST_WORDS);
        words = min_size(words, max_size(paced_words, MIN_BUDGET_WORDS) * workers);
        nursery->expected_words = words * promoted_words / spent_words;
    }
    nursery->budget_words = words;
    nursery->spent_words = 0;
}

void nursery_each_object(const struct nursery *nursery, void (*visit)(void *object, void *context),
                         void *context)
{
    for (size_t at = nursery->granted_from; at < nursery->granted_to; at += nursery->chunk_bytes) {
        word *cell = (word *)(nursery->start + at);
        word *end = cell + nursery->chunk_bytes / WORD_BYTES;
        for (; cell < end && *cell; cell += object_words(cell + 1))
            visit(cell + 1, context);
    }
}
