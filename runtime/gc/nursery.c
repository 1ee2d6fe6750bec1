#include "runtime/gc/nursery.h"

#include "runtime/gc/in_place_promotion.h"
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
enum { MIN_PREFAULT_GRANULES = 4 };

static size_t hits_bytes(const struct nursery *nursery)
{
    return nursery->bytes / WORD_BYTES / 8;
}

bool nursery_create(struct memgc_heap *heap)
{
    const struct options *options = &heap->options;
    struct nursery *nursery = &heap->nursery;
    size_t widest =
        max_size(options->nursery_bytes,
                 options->deep_nursery_bytes / options->workers & -(size_t)OS_HUGE_PAGE_BYTES);
    size_t bytes = min_size(widest * options->workers, options->limit_bytes / 8);
    size_t share = min_size(widest, bytes);
    nursery->chunk_bytes = MAX_CHUNK_BYTES;
    while (nursery->chunk_bytes > MIN_CHUNK_BYTES &&
           (nursery->chunk_bytes > share / 16 || options->stress))
        nursery->chunk_bytes /= 2;
    nursery->stripe_bytes = share - share % nursery->chunk_bytes;
    nursery->stripes = bytes / share;
    nursery->bytes = nursery->stripes * nursery->stripe_bytes;
    nursery->share_bytes = nursery->stripe_bytes;
    nursery->open_stripes = 1;
    /* Until a collection has measured it, everything is assumed to survive. */
    nursery->budget_words = min_size(share / WORD_BYTES, pace_promotion_allowance(heap));
    nursery->expected_words = nursery->budget_words;
    if (options->conservative) {
        size_t segments = (nursery->bytes - 1) / SEGMENT_DATA_BYTES + 1;
        nursery->bytes += segments * (SEGMENT_BYTES - SEGMENT_DATA_BYTES) - WORD_BYTES;
        nursery->hits = os_map(hits_bytes(nursery));
        if (!nursery->hits)
            return false;
    }
    bool boxes = options->values.box_tag || options->values.box_mask != VALUE_BOX_BITS;
    nursery->reach_bytes = boxes ? SIZE_MAX : nursery->bytes + WORD_BYTES - 1;
    nursery->start = (uintptr_t)os_map_aligned(nursery_mapped_bytes(nursery));
    return nursery->start != 0;
}

void nursery_free(struct nursery *nursery)
{
    os_unmap((void *)nursery->start, nursery_mapped_bytes(nursery));
    os_unmap(nursery->hits, hits_bytes(nursery));
}

static word *stripe_address(const struct nursery *nursery, unsigned index, size_t offset)
{
    return nursery_address(nursery, index * nursery->stripe_bytes + offset);
}

static word *chunk_end(const struct nursery *nursery, word *chunk)
{
    return chunk + nursery->chunk_bytes / WORD_BYTES;
}

/* The thread's own stripe or the next that has room; -1 if none has. */
static int stripe_with_room(const struct mutator *self)
{
    const struct nursery *nursery = &self->heap->nursery;
    for (unsigned i = 0; i < nursery->open_stripes; i++) {
        unsigned index = (self->stripe + i) % nursery->open_stripes;
        if (self->heap->workers[index].stripe.granted_to < nursery->share_bytes)
            return (int)index;
    }
    return -1;
}

static enum nursery_refill grant(struct mutator *self, word **chunk)
{
    struct memgc_heap *heap = self->heap;
    struct nursery *nursery = &heap->nursery;
    int index = stripe_with_room(self);
    if (nursery->spent_words >= nursery->budget_words || index < 0)
        return NURSERY_FULL;
    size_t young_words = (nursery->granted_bytes + nursery->chunk_bytes) / WORD_BYTES;
    if (heap->values.aligned) /* at most every second object grows by a word */
        young_words += young_words / 2;
    if (heap_room_bytes(heap) < nursery->chunk_bytes ||
        !granules_reserve(&heap->space.granules,
                          space_granules_for_promotion(young_words, heap->options.workers)))
        return nursery->granted_bytes ? NURSERY_FULL : NURSERY_NO_MEMORY;

    struct stripe *stripe = &heap->workers[index].stripe;
    *chunk = stripe_address(nursery, index, stripe->granted_to);
    stripe->granted_to += nursery->chunk_bytes;
    nursery->granted_bytes += nursery->chunk_bytes;
    if (stripe->granted_to > stripe->touched_to) {
        stripe->touched_to = stripe->granted_to;
        nursery->touched_bytes += nursery->chunk_bytes;
    }
    nursery_charge(nursery, nursery->chunk_bytes / WORD_BYTES);
    return NURSERY_REFILLED;
}

/* Page faults are the larger part of promotion into new memory, so they are taken beforehand. */
static void prefault_old_space(struct memgc_heap *heap)
{
    const struct nursery *nursery = &heap->nursery;
    size_t young_granules = nursery->granted_bytes / GRANULE_BYTES;
    size_t wanted = young_granules * nursery->expected_words / max_size(nursery->budget_words, 1);
    /* The margin is for rounding to size classes, and for the ends of granules. */
    if (wanted >= MIN_PREFAULT_GRANULES)
        granules_prefault(&heap->space.granules, wanted + wanted / 5 + MIN_PREFAULT_GRANULES,
                          &heap->lock);
}

/* Gives the mutator the first gap in what is left of its chunk. */
static void enter_gap(struct mutator *mutator, word *from, word *end)
{
    struct gap gap = from < end ? in_place_next_gap(mutator->heap, from, end) : (struct gap){0};
    mutator->inline_part.cursor_ = mutator->counted_to = (uintptr_t)gap.start;
    mutator->chunk_end = (uintptr_t)gap.end;
    mutator->gaps_end = (uintptr_t)end;
}

static void zero_chunk(const struct memgc_heap *heap, word *chunk)
{
    for (word *end = chunk_end(&heap->nursery, chunk); chunk < end;) {
        struct gap gap = in_place_next_gap(heap, chunk, end);
        memset(gap.start, 0, (size_t)(gap.end - gap.start) * WORD_BYTES);
        chunk = gap.end;
    }
}

static void poison_chunk(word *chunk, void *context)
{
    const struct memgc_heap *heap = context;
    for (word *end = chunk_end(&heap->nursery, chunk); chunk < end;) {
        struct gap gap = in_place_next_gap(heap, chunk, end);
        poison(gap.start, (size_t)(gap.end - gap.start));
        chunk = gap.end;
    }
}

enum nursery_refill nursery_refill(struct mutator *self)
{
    struct memgc_heap *heap = self->heap;
    word *chunk = NULL;
    mutator_count_allocated(self);
    if (self->chunk_end < self->gaps_end) {
        enter_gap(self, (word *)self->chunk_end, (word *)self->gaps_end);
        return NURSERY_REFILLED;
    }
    heap_lock(heap);
    stats_report_allocation(self);
    enum nursery_refill result = grant(self, &chunk);
    prefault_old_space(heap);
    heap_unlock(heap);
    if (result == NURSERY_REFILLED) {
        zero_chunk(heap, chunk);
        enter_gap(self, chunk, chunk_end(&heap->nursery, chunk));
    }
    return result;
}

static void empty_stripe(struct memgc_heap *heap, unsigned index)
{
    struct stripe *stripe = &heap->workers[index].stripe;
    /* Under stress the next objects go further on, so that a stale reference meets the poison. */
    if (!heap->options.stress || stripe->granted_to > heap->nursery.stripe_bytes / 2)
        stripe->granted_to = 0;
    stripe->granted_from = stripe->granted_to;
}

void nursery_empty(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        enter_gap(mutator, NULL, NULL);
    if (heap->options.stress)
        nursery_each_chunk(heap, poison_chunk, heap);
    for (unsigned i = 0; i < nursery->open_stripes; i++)
        empty_stripe(heap, i);
    nursery->granted_bytes = 0;
    granules_reserve(&heap->space.granules, 0);
}

/* While the same threads keep running, each gets the same stripe again. */
static void open_stripes(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    nursery->open_stripes = min_size(world_workers(heap), nursery->stripes);
    unsigned next = 0;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        if (!mutator->blocked)
            mutator->stripe = next++;
}

/* How much of a stripe to use. It grows by whole huge pages, since touching a part of one makes all
 * of it resident. */
static size_t stripe_share_bytes(const struct memgc_heap *heap)
{
    size_t extra_bytes = heap->pace.live_words * WORD_BYTES / 2 & -(size_t)OS_HUGE_PAGE_BYTES;
    if (heap->options.stress) /* the objects move on through the whole stripe */
        return heap->nursery.stripe_bytes;
    return min_size(heap->options.least_nursery_bytes + extra_bytes,
                    min_size(heap->options.nursery_bytes, heap->nursery.stripe_bytes));
}

/* A minor collection reads every root, so many roots must make it rare. Returns the least budget,
 * and opens enough of the nursery for it. */
static size_t make_room_for_roots(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    const struct options *options = &heap->options;
    size_t root_bytes = atomic_load(&heap->roots.minor_slots) * WORD_BYTES;
    size_t usual_bytes =
        nursery->open_stripes * min_size(options->nursery_bytes, nursery->stripe_bytes);
    size_t deep_bytes =
        min_size(options->deep_nursery_bytes, nursery->stripes * nursery->stripe_bytes);
    size_t bytes =
        max_size(min_size(2 * root_bytes, usual_bytes), min_size(root_bytes, deep_bytes));
    if (bytes > nursery->open_stripes * nursery->share_bytes) {
        nursery->open_stripes =
            max_size(nursery->open_stripes, (bytes - 1) / nursery->stripe_bytes + 1);
        nursery->share_bytes = bytes / nursery->open_stripes;
    }
    return bytes / WORD_BYTES;
}

void nursery_set_budget(struct memgc_heap *heap, size_t promoted_words, size_t slots,
                        size_t wanted_words)
{
    struct nursery *nursery = &heap->nursery;
    unsigned workers = world_workers(heap);
    open_stripes(heap);
    nursery->share_bytes = stripe_share_bytes(heap);
    size_t least_words = make_room_for_roots(heap);
    size_t words = nursery->open_stripes * nursery->share_bytes / WORD_BYTES;
    size_t spent_words = max_size(min_size(nursery->spent_words, words), promoted_words);
    nursery->expected_words = 0;
    if (promoted_words > 0) {
        size_t paced_words =
            spent_words * wanted_words / (promoted_words + slots * SLOT_COST_WORDS);
        words = min_size(words, max_size(paced_words, MIN_BUDGET_WORDS) * workers);
    }
    words = max_size(words, least_words);
    if (promoted_words > 0)
        nursery->expected_words = words * promoted_words / spent_words;
    nursery->budget_words = words;
    nursery->spent_words = 0;
}

void nursery_trim(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    size_t kept_bytes = max_size(heap->options.nursery_bytes, 2 * nursery->share_bytes);
    kept_bytes -= kept_bytes % nursery->chunk_bytes;
    for (unsigned i = 0; i < nursery->stripes && !nursery->in_place_words; i++) {
        struct stripe *stripe = &heap->workers[i].stripe;
        if (stripe->touched_to <= kept_bytes)
            continue;
        word *from = stripe_address(nursery, i, kept_bytes);
        word *last = stripe_address(nursery, i, stripe->touched_to - WORD_BYTES);
        os_release(from, (size_t)(last + 1 - from) * WORD_BYTES);
        nursery->touched_bytes -= stripe->touched_to - kept_bytes;
        stripe->touched_to = kept_bytes;
    }
}

bool nursery_has_granted(const struct memgc_heap *heap, const word *address)
{
    const struct nursery *nursery = &heap->nursery;
    size_t offset = nursery_offset(nursery, address);
    const struct stripe *stripe = &heap->workers[offset / nursery->stripe_bytes].stripe;
    offset %= nursery->stripe_bytes;
    return offset >= stripe->granted_from && offset < stripe->granted_to;
}

void nursery_each_chunk(const struct memgc_heap *heap, void (*visit)(word *chunk, void *context),
                        void *context)
{
    const struct nursery *nursery = &heap->nursery;
    for (unsigned i = 0; i < nursery->open_stripes; i++) {
        const struct stripe *stripe = &heap->workers[i].stripe;
        for (size_t at = stripe->granted_from; at < stripe->granted_to; at += nursery->chunk_bytes)
            visit(stripe_address(nursery, i, at), context);
    }
}

void nursery_each_in_chunk(const struct memgc_heap *heap, word *chunk,
                           void (*visit)(void *object, void *context), void *context)
{
    for (word *end = chunk_end(&heap->nursery, chunk); chunk < end;) {
        struct gap gap = in_place_next_gap(heap, chunk, end);
        for (word *cell = gap.start; cell < gap.end && *cell; cell += object_words(cell + 1))
            visit(cell + 1, context);
        chunk = gap.end;
    }
}

struct nursery_walk {
    const struct memgc_heap *heap;
    void (*visit)(void *object, void *context);
    void *context;
};

static void walk_chunk(word *chunk, void *context)
{
    const struct nursery_walk *walk = context;
    nursery_each_in_chunk(walk->heap, chunk, walk->visit, walk->context);
}

void nursery_each_object(const struct memgc_heap *heap, void (*visit)(void *object, void *context),
                         void *context)
{
    nursery_each_chunk(heap, walk_chunk, &(struct nursery_walk){heap, visit, context});
}
