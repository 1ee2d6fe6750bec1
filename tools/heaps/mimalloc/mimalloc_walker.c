/* Cuts mimalloc's pages into blocks, by the one layout under which all its records agree with each
 * other. In each page, the free blocks and those in use must add up to its capacity. */
#include "tools/heaps/mimalloc/mimalloc.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"

#include <stdlib.h>

enum { LIST_FLAGS = 3 }; /* in the head of the list that other threads add to */

struct record_head {
    uint32_t slice_count, slice_offset;
    uint16_t flags, capacity, reserved;
};

struct record_2_0 {
    struct record_head head;
    uint64_t free;
    uint32_t used, block_bytes;
    uint64_t local_free, thread_free, heap, rest[3];
};

struct record_2_1_4 {
    struct record_head head;
    uint64_t free, local_free;
    uint16_t used;
    uint64_t block_bytes, start, thread_free, heap, rest[3];
};

struct page {
    struct record_head head;
    uint64_t start, block_bytes; /* the size is 0 if the slices are free */
    uint64_t used;               /* with those that other threads have freed */
    uint64_t free, local_free, thread_free;
    uint64_t delayed_list; /* the address of its head, or 0 */
    uint64_t thread;
};

struct pages {
    struct page *items;
    size_t count, capacity;
};

enum release { RELEASE_2_0_9, RELEASE_2_1_0, RELEASE_2_1_4, RELEASE_COUNT };

/* Small blocks begin a little way into their page. */
static uint64_t lead_bytes(enum release release, uint64_t block_bytes)
{
    if (release == RELEASE_2_0_9)
        return block_bytes <= 1024 ? 384 : 0;
    return block_bytes <= 64 ? 3 * block_bytes : block_bytes <= 512 ? block_bytes : 0;
}

static struct page read_old_page(struct target *target, enum release release,
                                 const struct mimalloc_segment *segment, uint64_t slice)
{
    enum { HEAP_DELAYED_LIST = 2840 };
    const uint32_t huge_bytes = UINT32_C(1) << 31; /* stands for the whole page */
    struct record_2_0 it;
    target_peek(target, segment->records + slice * sizeof it, &it, sizeof it);
    return (struct page){
        .head = it.head,
        .start = segment->span.start + slice * MIMALLOC_SLICE_BYTES +
                 lead_bytes(release, it.block_bytes),
        .block_bytes = it.block_bytes == huge_bytes
                           ? (uint64_t)it.head.slice_count * MIMALLOC_SLICE_BYTES
                           : it.block_bytes,
        .used = it.used,
        .free = it.free,
        .local_free = it.local_free,
        .thread_free = it.thread_free & ~(uint64_t)LIST_FLAGS,
        .delayed_list = it.heap ? it.heap + HEAP_DELAYED_LIST : 0,
        .thread = segment->thread,
    };
}

static struct page read_new_page(struct target *target, const struct mimalloc_segment *segment,
                                 uint64_t slice)
{
    enum { HEAP_DELAYED_LIST = 8 };
    struct record_2_1_4 it;
    target_peek(target, segment->records + slice * sizeof it, &it, sizeof it);
    return (struct page){
        .head = it.head,
        .start = it.start,
        .block_bytes = it.block_bytes,
        .used = it.used,
        .free = it.free,
        .local_free = it.local_free,
        .thread_free = it.thread_free & ~(uint64_t)LIST_FLAGS,
        .delayed_list = it.heap ? it.heap + HEAP_DELAYED_LIST : 0,
        .thread = segment->thread,
    };
}

static bool begins_at_block(const struct page *page, uint64_t list)
{
    uint64_t offset = list - page->start;
    return list == 0 ||
           (offset % page->block_bytes == 0 && offset / page->block_bytes < page->head.capacity);
}

/* A heap names its thread after its delayed list. */
static bool is_sound(struct target *target, const struct page *page, struct span slices)
{
    return span_holds(slices, page->start) && (page->start | page->block_bytes) % WORD_BYTES == 0 &&
           page->head.reserved == (slices.end - page->start) / page->block_bytes &&
           page->head.capacity <= page->head.reserved && begins_at_block(page, page->free) &&
           begins_at_block(page, page->local_free) && begins_at_block(page, page->thread_free) &&
           (!page->delayed_list || !page->thread ||
            target_word(target, page->delayed_list + WORD_BYTES) == page->thread);
}

/* Returns whether the segment's records agree under that layout. */
static bool list_pages(struct target *target, enum release release,
                       const struct mimalloc_segment *segment, struct pages *pages)
{
    size_t count_before = pages->count;
    for (uint64_t slice = segment->header_slices; slice < segment->record_count;) {
        struct page page = release == RELEASE_2_1_4
                               ? read_new_page(target, segment, slice)
                               : read_old_page(target, release, segment, slice);
        struct span slices = {.start = segment->span.start + slice * MIMALLOC_SLICE_BYTES};
        slice += page.head.slice_count;
        slices.end = segment->span.start + slice * MIMALLOC_SLICE_BYTES;
        if (page.head.slice_count == 0 || page.head.slice_offset != 0 ||
            slices.end > segment->span.end)
            return false;
        if (page.block_bytes == 0)
            continue;
        if (!is_sound(target, &page, slices))
            return false;
        APPEND(pages->items, pages->count, pages->capacity, page);
    }
    return pages->count - count_before == segment->page_count;
}

/* Lists the pages of the copy of mimalloc that has this key. */
static bool list_copy(struct target *target, const struct mimalloc_segments *segments, uint64_t key,
                      struct pages *pages)
{
    size_t count_before = pages->count;
    for (enum release release = 0; release < RELEASE_COUNT; release++) {
        bool agrees = true;
        pages->count = count_before;
        for (size_t i = 0; agrees && i < segments->count; i++)
            if (segments->items[i].key == key && segments->items[i].page_count > 0)
                agrees = list_pages(target, release, &segments->items[i], pages);
        if (agrees)
            return true;
    }
    return false;
}

static char *add_segments(struct heap *heap, const struct mimalloc_segments *segments,
                          struct pages *pages)
{
    struct map seen_keys = {0};
    bool agrees = true;
    for (size_t i = 0; agrees && i < segments->count; i++) {
        const struct mimalloc_segment *segment = &segments->items[i];
        spans_add(&heap->own, segment->span);
        if (map_get(&seen_keys, segment->key))
            continue;
        map_set(&seen_keys, segment->key, 1);
        agrees = list_copy(heap->layout->target, segments, segment->key, pages);
        heap_note_walked(heap, segment->key_place);
    }
    map_free(&seen_keys);
    return agrees ? NULL
                  : must_strdup("mimalloc's records do not agree: the heap is corrupted or was "
                                "changing, or this build of mimalloc lays it out in a new way");
}

static void add_blocks(struct block_index *blocks, const struct page *page)
{
    if (page->head.capacity > 0)
        block_index_begin_extent(blocks, page->start, 0);
    for (unsigned i = 0; i < page->head.capacity; i++)
        block_index_append(blocks, page->block_bytes, BLOCK_USED);
}

static char *free_blocks(struct heap *heap, const struct page *page, struct map *seen_lists)
{
    uint64_t count = page->used, remote_count = 0, delayed = 0;
    if (page->delayed_list && !map_get(seen_lists, page->delayed_list)) {
        map_set(seen_lists, page->delayed_list, 1);
        delayed = target_word(heap->layout->target, page->delayed_list);
    }
    return heap_free_list(heap, "mimalloc", page->free, &count)
               ?: heap_free_list(heap, "mimalloc", page->local_free, &count)
               ?: heap_compare_total("blocks in a page", count, "mimalloc", page->head.capacity)
               ?: heap_free_list(heap, "mimalloc", page->thread_free, &remote_count)
               ?: heap_free_list(heap, "mimalloc", delayed, &remote_count);
}

static char *walk(struct heap *heap)
{
    struct mimalloc_segments segments = {0};
    struct pages pages = {0};
    struct map seen_lists = {0};
    mimalloc_find_segments(heap->layout, &segments);
    char *problem = add_segments(heap, &segments, &pages);
    for (size_t i = 0; !problem && i < pages.count; i++)
        add_blocks(&heap->blocks, &pages.items[i]);
    block_index_finish(&heap->blocks);
    for (size_t i = 0; !problem && i < pages.count; i++)
        problem = free_blocks(heap, &pages.items[i], &seen_lists);
    map_free(&seen_lists);
    free(pages.items);
    free(segments.items);
    return problem;
}

static bool is_present(const struct heap *heap)
{
    struct mimalloc_segments segments = {0};
    mimalloc_find_segments(heap->layout, &segments);
    free(segments.items);
    return segments.count > 0;
}

const struct heap_walker mimalloc_walker = {
    .name = "mimalloc",
    .allocator = ALLOCATOR_MALLOC,
    .grain_bytes = 8,
    .is_present = is_present,
    .walk = walk,
};
