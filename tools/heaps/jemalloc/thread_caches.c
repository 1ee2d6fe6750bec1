/* Blocks that are free, though their slabs do not say so. A cache is a row of bins, one for each
 * size, and each bin has a stack of pointers. The stacks lie end to end in one block. Only a build
 * with statistics lists its caches, so they are known by their shape. */
#include "tools/heaps/jemalloc/jemalloc.h"

#include "tools/support/memory.h"

enum { LEAST_BINS = 36, MOST_BINS = 256 };

/* 5.3 puts these words around the stacks. */
#define BEFORE_STACKS UINT64_C(0x7a7a7a7a7a7a7a7a)
#define AFTER_STACKS_5_3_0 UINT64_C(0xa7a7a7a7a7a7a7a7)
#define AFTER_STACKS_5_3_1 (BEFORE_STACKS + 1)

struct bin_5_3 {
    uint64_t top, requests;
    uint16_t low_water, start, end; /* the low bits of addresses */
};

struct bin_5_2 {
    int32_t low_water, count;
    uint64_t requests, end;
};

struct cache {
    struct stack {
        struct span slots;
        uint64_t top; /* the slots from here on are filled */
    } stacks[MOST_BINS];
    size_t count;
};

/* Where the stacks begin, if this is a cache's first bin; or 0. */
static uint64_t first_stack_5_3(struct target *target, uint64_t address)
{
    struct bin_5_3 bin;
    target_peek(target, address, &bin, sizeof bin);
    uint64_t start = bin.top - (uint16_t)(bin.top - bin.start);
    return bin.top != 0 && target_word(target, start - WORD_BYTES) == BEFORE_STACKS ? start : 0;
}

static bool is_after_stacks(struct target *target, uint64_t address)
{
    uint64_t word = target_word(target, address);
    return word == AFTER_STACKS_5_3_0 || word == AFTER_STACKS_5_3_1;
}

static bool read_cache_5_3(struct target *target, uint64_t bins, struct cache *cache)
{
    uint64_t start = first_stack_5_3(target, bins);
    if (start == 0)
        return false;
    cache->count = 0;
    for (size_t i = 0; i < MOST_BINS && !is_after_stacks(target, start); i++) {
        struct bin_5_3 bin;
        target_peek(target, bins + i * sizeof bin, &bin, sizeof bin);
        uint64_t end = start + (uint16_t)(bin.end - bin.start);
        /* A bin that is turned off has no stack here. */
        if (bin.start != (uint16_t)start || bin.top < start || bin.top > end)
            continue;
        cache->stacks[cache->count++] = (struct stack){{start, end}, bin.top};
        start = end;
    }
    return cache->count > 0 && is_after_stacks(target, start);
}

/* Adds bins for as long as their stacks follow each other in `room`. Returns where they end. */
static uint64_t read_bins_5_2(struct target *target, uint64_t at, struct span *room,
                              struct cache *cache)
{
    enum { LEAST_SLOTS = 20, MOST_SLOTS = 200 };
    for (struct bin_5_2 bin; cache->count < MOST_BINS; at += sizeof bin) {
        target_peek(target, at, &bin, sizeof bin);
        uint64_t slots = (bin.end - room->start) / WORD_BYTES;
        if (bin.end > room->end || slots < LEAST_SLOTS || slots > MOST_SLOTS || bin.count < -1 ||
            bin.count > (int)slots || bin.low_water < -1 || bin.low_water > (int)slots)
            break;
        /* The count is -1 for a moment when a bin is found empty. */
        cache->stacks[cache->count++] = (struct stack){
            {room->start, bin.end}, bin.end - (uint64_t)MAX(bin.count, 0) * WORD_BYTES};
        room->start = bin.end;
    }
    return at;
}

/* The first stack has 200 slots. Other members lie between the small bins and the large. */
static bool read_cache_5_2(struct heap *heap, uint64_t bins, struct cache *cache)
{
    enum { FIRST_STACK_BYTES = 200 * WORD_BYTES, MOST_GAP_BYTES = 256 };
    struct target *target = heap->layout->target;
    uint64_t start = target_word(target, bins + offsetof(struct bin_5_2, end)) - FIRST_STACK_BYTES;
    uint32_t number = block_index_find(&heap->blocks, start, NULL);
    if (number == NO_BLOCK)
        return false;
    struct span room = {start, block_index_get(&heap->blocks, number).span.end};
    cache->count = 0;
    uint64_t gap = read_bins_5_2(target, bins, &room, cache);
    size_t small_count = cache->count;
    if (small_count < LEAST_BINS)
        return false;
    for (uint64_t at = gap; at < gap + MOST_GAP_BYTES && cache->count == small_count;
         at += WORD_BYTES)
        read_bins_5_2(target, at, &room, cache);
    return true;
}

static bool read_cache(struct heap *heap, uint64_t bins, struct cache *cache)
{
    return read_cache_5_3(heap->layout->target, bins, cache) || read_cache_5_2(heap, bins, cache);
}

/* Fails for a block that is free already, as when its bin is being flushed. */
static char *empty_cache(struct heap *heap, const struct cache *cache)
{
    struct block_index *blocks = &heap->blocks;
    uint32_t own = block_index_find(blocks, cache->stacks[0].slots.start, NULL);
    if (own != NO_BLOCK && blocks->kinds[own] == BLOCK_FREE)
        return NULL; /* it has been seen before, or its thread has given it up */
    for (const struct stack *it = cache->stacks; it < cache->stacks + cache->count; it++) {
        for (uint64_t slot = it->top; slot < it->slots.end; slot += WORD_BYTES) {
            uint32_t number =
                block_index_find_start(blocks, target_word(heap->layout->target, slot));
            if (number == NO_BLOCK || blocks->kinds[number] == BLOCK_FREE)
                return must_strdup("one of jemalloc's caches has a block that is free already: "
                                   "the heap was changing, or a block was freed twice");
            blocks->kinds[number] = BLOCK_FREE;
        }
    }
    if (own != NO_BLOCK)
        blocks->kinds[own] = BLOCK_FREE;
    return NULL;
}

/* Whether it is exiting, or in a system call that is not for one of jemalloc's locks. */
static bool is_at_rest(const struct jemalloc_heap *jemalloc, const struct target_thread *thread)
{
    const struct machine_view *view = &thread->registers;
    return thread->exit_function ||
           (view->system_call >= 0 && !jemalloc_is_metadata(jemalloc, view->arguments[0]));
}

/* A bin looks empty until it has been filled. The blocks that are on their way are not lost. */
static void hold_arriving_blocks(struct heap *heap, const struct target_thread *thread,
                                 const struct cache *cache)
{
    for (const struct stack *it = cache->stacks; it < cache->stacks + cache->count; it++)
        if (it->top == it->slots.end)
            root_set_add(&heap->roots,
                         (struct root_group){ROOT_TLS, RANK_DOUBTFUL, thread, .span = it->slots});
}

/* Copies the thread's cache to *model, if it has one. */
static char *empty_thread_caches(struct jemalloc_heap *jemalloc, struct heap *heap,
                                 const struct target_thread *thread, struct cache *model)
{
    struct cache cache;
    char *problem = NULL;
    uint64_t end = thread->tls.end ? thread->registers.thread_pointer : 0;
    for (uint64_t at = roundup(thread->tls.start, WORD_BYTES); !problem && at < end;
         at += WORD_BYTES) {
        if (!read_cache(heap, at, &cache)) {
            if (first_stack_5_3(heap->layout->target, at))
                return must_strdup("a thread's cache of free blocks is corrupted, or this version "
                                   "of jemalloc lays it out in a new way");
            continue;
        }
        problem = empty_cache(heap, &cache);
        *model = cache;
        if (!is_at_rest(jemalloc, thread))
            hold_arriving_blocks(heap, thread, &cache);
        at += (cache.count - 1) * sizeof(struct bin_5_3);
    }
    return problem;
}

/* A cache that the program has created is a large block, to which only the metadata points. Its
 * bins follow one word in 5.3, and two in 5.2. */
static char *empty_explicit_cache(struct heap *heap, uint64_t address)
{
    uint32_t number = block_index_find(&heap->blocks, address, NULL);
    if (number == NO_BLOCK)
        return NULL;
    struct span block = block_index_get(&heap->blocks, number).span;
    struct cache cache;
    bool is_cache = block.end - block.start >= JEMALLOC_LEAST_LARGE_BYTES &&
                    (read_cache_5_3(heap->layout->target, address + WORD_BYTES, &cache) ||
                     read_cache_5_2(heap, address + 2 * WORD_BYTES, &cache)) &&
                    span_holds(block, cache.stacks[0].slots.start);
    return is_cache ? empty_cache(heap, &cache) : NULL;
}

/* A mutex of glibc's that is held: its state, then its owner and one user, then zeros. The owner is
 * an id in the process's own namespace, which libc's record of the thread has too. */
static bool is_held_lock(struct target *target, uint64_t address, uint64_t state)
{
    enum { PTHREAD_ID = 720 };
    uint64_t rest[4];
    if ((state != 1 && state != 2) ||
        !target_peek(target, address + WORD_BYTES, rest, sizeof rest) || rest[0] >> 32 != 1 ||
        (rest[1] | rest[2] | rest[3]) != 0)
        return false;
    for (size_t i = 0; i < target->thread_count; i++)
        if ((uint32_t)rest[0] ==
            (uint32_t)target_word(target, target->threads[i].registers.thread_pointer + PTHREAD_ID))
            return true;
    return false;
}

static char *search_metadata(struct heap *heap, struct span span)
{
    struct target *target = heap->layout->target;
    char *problem = NULL;
    for (struct span piece; !problem && target_next_written(target, &span, &piece);) {
        for (uint64_t at = piece.start; !problem && at < piece.end; at += WORD_BYTES) {
            uint64_t word = target_word(target, at);
            problem =
                is_held_lock(target, at, word)
                    ? must_strdup("a thread stayed inside jemalloc, and held one of its locks")
                    : empty_explicit_cache(heap, word);
        }
    }
    return problem;
}

/* The mark before the stacks could also be text. */
static bool has_marked_stacks(struct target *target, struct span block)
{
    if (target_word(target, block.start) != BEFORE_STACKS)
        return false;
    for (uint64_t at = block.start; at < block.end; at += WORD_BYTES)
        if (is_after_stacks(target, at))
            return true;
    return false;
}

/* 5.2 does not mark its stacks. They are as long as those of `model`, and the last slot of each has
 * a block of a larger size than the one before, unless it is unused or stale. */
static bool has_stacks_like(struct heap *heap, struct span block, const struct cache *model)
{
    uint64_t first = model->stacks[0].slots.start, last_bytes = 0;
    uint64_t stacks_bytes = model->stacks[model->count - 1].slots.end - first;
    if (block.end - block.start < stacks_bytes || block.end - block.start >= 2 * stacks_bytes)
        return false;
    unsigned rises = 0, others = 0;
    for (const struct stack *it = model->stacks; it < model->stacks + model->count; it++) {
        uint64_t word =
            target_word(heap->layout->target, block.start + (it->slots.end - first) - WORD_BYTES);
        if (word == 0)
            continue;
        uint32_t number = block_index_find_start(&heap->blocks, word);
        uint64_t bytes =
            number == NO_BLOCK ? 0 : block_index_get(&heap->blocks, number).span.end - word;
        rises += bytes > last_bytes;
        others += bytes <= last_bytes;
        last_bytes = bytes;
    }
    return rises > 3 * others;
}

/* The bins of a cache are not found if they are in dynamic TLS, or if a fork has left their thread
 * behind. Nothing then says which slots are filled, so all that the stacks point to is kept alive.
 */
static void keep_unread_caches(struct heap *heap, const struct cache *model)
{
    struct block_index *blocks = &heap->blocks;
    struct target *target = heap->layout->target;
    bool has_marks = model->count == 0 || target_word(target, model->stacks[0].slots.start -
                                                                  WORD_BYTES) == BEFORE_STACKS;
    for (const struct heap_extent *it = blocks->extents;
         it < blocks->extents + blocks->extent_count; it++) {
        if (it->block_count > 1 || blocks->kinds[it->first_block] != BLOCK_USED ||
            it->span.end - it->span.start < JEMALLOC_LEAST_LARGE_BYTES)
            continue;
        if (has_marks ? has_marked_stacks(target, it->span)
                      : has_stacks_like(heap, it->span, model))
            blocks->kinds[it->first_block] = BLOCK_ROOT;
    }
}

char *jemalloc_empty_caches(struct jemalloc_heap *jemalloc, struct heap *heap)
{
    const struct target *target = heap->layout->target;
    char *problem = NULL;
    for (size_t i = 0; i < jemalloc->metadata.count; i++)
        for (struct span rest = jemalloc->metadata.items[i], gap;
             !problem && spans_next_gap(&jemalloc->leaves, &rest, &gap);)
            problem = search_metadata(heap, gap);
    struct cache model = {.count = 0};
    for (size_t i = 0; !problem && i < target->thread_count; i++)
        problem = empty_thread_caches(jemalloc, heap, &target->threads[i], &model);
    if (!problem)
        keep_unread_caches(heap, &model);
    return problem;
}
