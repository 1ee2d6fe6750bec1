/* Cuts tcmalloc's spans into blocks, and follows its lists of free ones. Each list must be as long
 * as tcmalloc says. */
#include "tools/heaps/tcmalloc/tcmalloc.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/target/word_cursor.h"

#include <stdlib.h>

enum { SPAN_LOCATION = 3, SPAN_IN_USE = 0 };

/* A thread's cache begins with one for each class. */
struct cache_list {
    uint64_t first;
    uint32_t length, low_water, most_length, overages;
    uint32_t block_bytes;
};

struct walk {
    struct tcmalloc_heap tcmalloc;
    struct heap *heap;
    struct tcmalloc_span *spans; /* of small blocks */
    size_t span_count, span_capacity;
    uint64_t *caches;
    size_t cache_count, cache_capacity;
    struct map seen_caches;
};

static uint64_t block_count(const struct walk *walk, const struct tcmalloc_span *span)
{
    return span->page_count * TCMALLOC_PAGE_BYTES / walk->tcmalloc.class_bytes[span->size_class];
}

/* *end is where the previous span ends. */
static char *add_span(struct walk *walk, const struct tcmalloc_span *span, uint64_t *end)
{
    struct block_index *blocks = &walk->heap->blocks;
    uint64_t start = span->first_page * TCMALLOC_PAGE_BYTES;
    struct span memory = {start, start + span->page_count * TCMALLOC_PAGE_BYTES};
    bool is_in_use = (span->flags & SPAN_LOCATION) == SPAN_IN_USE;
    if (start < *end || memory.end <= start || span->size_class >= walk->tcmalloc.class_count ||
        (is_in_use && span->size_class != 0 && block_count(walk, span) - 1 >= UINT16_MAX))
        return must_strdup(
            "tcmalloc's records do not agree: the heap is corrupted or was changing");
    *end = memory.end;
    spans_add(&walk->heap->own, memory);
    if (!is_in_use)
        return NULL;
    block_index_begin_extent(blocks, start, 0);
    if (span->size_class == 0) {
        block_index_append(blocks, memory.end - start, BLOCK_USED);
        return NULL;
    }
    for (uint64_t i = block_count(walk, span); i > 0; i--)
        block_index_append(blocks, walk->tcmalloc.class_bytes[span->size_class], BLOCK_USED);
    APPEND(walk->spans, walk->span_count, walk->span_capacity, *span);
    return NULL;
}

/* Other pages than a span's first may lead to any record. Records fill whole pages, and those that
 * are not in use keep stale pointers. */
static char *add_leaf(struct walk *walk, uint64_t leaf, uint64_t first_page, uint64_t *end)
{
    struct target *target = walk->tcmalloc.target;
    struct span entries = {leaf, leaf + TCMALLOC_LEAF_ENTRIES * WORD_BYTES};
    spans_add(&walk->heap->own, entries);
    char *problem = NULL;
    uint64_t last_page = 0;
    for (struct word_cursor it = word_cursor_over(entries);
         !problem && word_cursor_next(&it, target);) {
        uint64_t page = it.word & -(uint64_t)TARGET_PAGE_BYTES;
        if (page != last_page)
            spans_add(&walk->heap->own, (struct span){page, page + TARGET_PAGE_BYTES});
        last_page = page;
        struct tcmalloc_span span;
        target_peek(target, it.word, &span, sizeof span);
        if (span.first_page == first_page + (it.at - leaf) / WORD_BYTES)
            problem = add_span(walk, &span, end);
    }
    return problem;
}

static char *add_spans(struct walk *walk)
{
    uint64_t root = walk->tcmalloc.page_map, end = 0;
    char *problem = NULL;
    for (struct word_cursor it =
             word_cursor_over((struct span){root, root + TCMALLOC_ROOT_ENTRIES * WORD_BYTES});
         !problem && word_cursor_next(&it, walk->tcmalloc.target);)
        problem =
            add_leaf(walk, it.word, (it.at - root) / WORD_BYTES * TCMALLOC_LEAF_ENTRIES, &end);
    block_index_finish(&walk->heap->blocks);
    return problem;
}

static char *free_counted_list(struct walk *walk, uint64_t first, uint64_t counted)
{
    uint64_t length = 0;
    return heap_free_list(walk->heap, "tcmalloc", first, &length)
               ?: heap_compare_total("free blocks in a list", length, "tcmalloc", counted);
}

static char *free_central_list(struct walk *walk, unsigned size_class, uint64_t span_count,
                               uint64_t free_count)
{
    struct tcmalloc_central_list list;
    target_peek(walk->tcmalloc.target, tcmalloc_central_list_at(&walk->tcmalloc, size_class), &list,
                sizeof list);
    if (list.lock != 0)
        return must_strdup("a thread stayed inside tcmalloc, and held one of its locks");
    char *problem = heap_compare_total("spans of one size", span_count, "tcmalloc", list.span_count)
                        ?: heap_compare_total("free blocks of one size", free_count, "tcmalloc",
                                              list.free_count);
    uint64_t length = 0;
    for (size_t i = 0; !problem && i < MIN(list.batch_count, TCMALLOC_MOST_BATCHES); i++)
        problem = heap_free_list(walk->heap, "tcmalloc", list.batches[i].first, &length);
    return problem;
}

static char *free_central_blocks(struct walk *walk)
{
    const struct tcmalloc_heap *tcmalloc = &walk->tcmalloc;
    uint64_t span_counts[TCMALLOC_MOST_CLASSES] = {0}, free_counts[TCMALLOC_MOST_CLASSES] = {0};
    char *problem = NULL;
    for (size_t i = 0; !problem && i < walk->span_count; i++) {
        const struct tcmalloc_span *span = &walk->spans[i];
        uint64_t free_count = block_count(walk, span) - span->taken_count;
        span_counts[span->size_class]++;
        free_counts[span->size_class] += free_count;
        problem = free_counted_list(walk, span->free_list, free_count);
    }
    for (unsigned i = 1; !problem && i < tcmalloc->class_count; i++)
        problem = free_central_list(walk, i, span_counts[i], free_counts[i]);
    spans_add(&walk->heap->own,
              (struct span){tcmalloc->central_lists,
                            tcmalloc_central_list_at(tcmalloc, tcmalloc->class_count)});
    return problem;
}

static struct cache_list cache_list_of(const struct walk *walk, uint64_t cache, unsigned size_class)
{
    struct cache_list list;
    target_peek(walk->tcmalloc.target, cache + size_class * sizeof list, &list, sizeof list);
    return list;
}

/* A cache repeats the table of sizes. */
static bool is_cache(const struct walk *walk, uint64_t address)
{
    if (address % WORD_BYTES != 0 || !target_region_at(walk->tcmalloc.target, address))
        return false;
    for (unsigned i = 1; i < walk->tcmalloc.class_count; i++)
        if (cache_list_of(walk, address, i).block_bytes != walk->tcmalloc.class_bytes[i])
            return false;
    return true;
}

static void find_caches(struct walk *walk, struct span pointers)
{
    for (struct word_cursor it = word_cursor_over(pointers);
         word_cursor_next(&it, walk->tcmalloc.target);) {
        if (is_cache(walk, it.word) && !map_get(&walk->seen_caches, it.word)) {
            map_set(&walk->seen_caches, it.word, 1);
            APPEND(walk->caches, walk->cache_count, walk->cache_capacity, it.word);
        }
    }
}

/* A global leads to the first cache, and each has a link after its lists. The list includes the
 * caches of the threads that a fork has left behind. */
static char *free_cached_blocks(struct walk *walk)
{
    enum { MOST_CACHE_BYTES = TCMALLOC_MOST_CLASSES * sizeof(struct cache_list) + 128 };
    unsigned class_count = walk->tcmalloc.class_count;
    char *problem = NULL;
    find_caches(walk, walk->tcmalloc.data);
    if (walk->cache_count == 0)
        return must_strdup("tcmalloc's caches were not found: they are corrupted, or this version "
                           "lays them out in a new way");
    for (size_t i = 0; !problem && i < walk->cache_count; i++) {
        uint64_t cache = walk->caches[i], end = cache + class_count * sizeof(struct cache_list);
        spans_add(&walk->heap->own, (struct span){cache, end});
        find_caches(walk, (struct span){end, cache + MOST_CACHE_BYTES});
        for (unsigned size_class = 1; !problem && size_class < class_count; size_class++) {
            struct cache_list list = cache_list_of(walk, cache, size_class);
            problem = free_counted_list(walk, list.first, list.length);
        }
    }
    return problem;
}

static uint64_t large_block_of(const void *context, uint64_t word)
{
    const struct tcmalloc_heap *tcmalloc = context;
    struct tcmalloc_span span;
    if (!target_region_at(tcmalloc->target, word) ||
        !target_peek(tcmalloc->target, word, &span, sizeof span) || span.size_class != 0)
        return 0;
    uint64_t leaf =
        target_word(tcmalloc->target,
                    tcmalloc->page_map + span.first_page / TCMALLOC_LEAF_ENTRIES * WORD_BYTES);
    uint64_t record =
        target_word(tcmalloc->target, leaf + span.first_page % TCMALLOC_LEAF_ENTRIES * WORD_BYTES);
    return record == word ? span.first_page * TCMALLOC_PAGE_BYTES : 0;
}

static char *walk_copy(struct heap *heap, const struct tcmalloc_heap *tcmalloc)
{
    struct walk walk = {.tcmalloc = *tcmalloc, .heap = heap};
    char *problem = add_spans(&walk) ?: free_central_blocks(&walk) ?: free_cached_blocks(&walk);
    if (!problem)
        heap_keep_changing_blocks(heap, large_block_of, tcmalloc);
    heap_note_walked(heap, tcmalloc->page_map);
    free(walk.spans);
    free(walk.caches);
    map_free(&walk.seen_caches);
    return problem;
}

static bool find_in_segment(const struct heap *heap, size_t segment, struct tcmalloc_heap *tcmalloc)
{
    *tcmalloc = (struct tcmalloc_heap){.target = heap->layout->target,
                                       .data = heap->layout->segments[segment].span};
    return tcmalloc_find(tcmalloc);
}

static char *walk(struct heap *heap)
{
    struct tcmalloc_heap tcmalloc;
    char *problem = NULL;
    for (size_t i = 0; !problem && i < heap->layout->segment_count; i++)
        if (find_in_segment(heap, i, &tcmalloc))
            problem = walk_copy(heap, &tcmalloc);
    return problem;
}

static bool is_present(const struct heap *heap)
{
    struct tcmalloc_heap tcmalloc;
    for (size_t i = 0; i < heap->layout->segment_count; i++)
        if (find_in_segment(heap, i, &tcmalloc))
            return true;
    return false;
}

const struct heap_walker tcmalloc_walker = {
    .name = "tcmalloc",
    .allocator = ALLOCATOR_MALLOC,
    .grain_bytes = 8,
    .is_present = is_present,
    .walk = walk,
};
