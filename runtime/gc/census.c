#include "runtime/gc/census.h"

#include <stdlib.h>

static int compare_addresses(const void *left, const void *right)
{
    uintptr_t a = *(const uintptr_t *)left, b = *(const uintptr_t *)right;
    return (a > b) - (a < b);
}

static void note_segment(struct segment *segment, void *context)
{
    struct census *census = context;
    if (!stack_push(&census->segments, (uintptr_t)segment))
        census->failed = true;
}

/* Too big if the object lies outside the open stripes. */
static size_t young_index(const struct nursery *nursery, const void *object)
{
    return ((uintptr_t)cell_of(object) - nursery->start) / WORD_BYTES;
}

static void note_young(void *object, void *context)
{
    struct census *census = context;
    size_t index = young_index(&census->heap->nursery, object);
    census->young.items[index / 64] |= UINT64_C(1) << index % 64;
}

bool census_take(struct census *census, struct memgc_heap *heap)
{
    *census = (struct census){.heap = heap};
    heap_publish_runs(heap);
    tiles_each_segment(&heap->space.tiles, note_segment, census);
    size_t young_words = nursery_open_bytes(&heap->nursery) / WORD_BYTES;
    if (census->failed || !stack_reserve(&census->young, young_words / 64))
        return false;
    nursery_each_object(heap, note_young, census);
    if (census->segments.count)
        qsort(census->segments.items, census->segments.count, sizeof(uintptr_t), compare_addresses);
    return true;
}

bool census_has(const struct census *census, const void *value)
{
    const struct memgc_heap *heap = census->heap;
    if (!is_object(value))
        return false;
    if (heap_is_young(heap, value)) {
        size_t index = young_index(&heap->nursery, value);
        return index < nursery_open_bytes(&heap->nursery) / WORD_BYTES &&
               census->young.items[index / 64] >> index % 64 & 1;
    }
    const word *cell = cell_of(value);
    uintptr_t segment = (uintptr_t)segment_of(cell);
    return census->segments.count && cell_index(cell) < SEGMENT_WORDS &&
           bsearch(&segment, census->segments.items, census->segments.count, sizeof segment,
                   compare_addresses) &&
           space_holds_object(&heap->space, cell);
}

void census_close(struct census *census)
{
    stack_free(&census->segments);
    stack_free(&census->young);
}
