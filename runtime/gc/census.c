#include "runtime/gc/census.h"

#include "runtime/gc/residents.h"

static void note_young(void *object, void *bitmap)
{
    *object_bitmap_word(bitmap, object) |= object_bitmap_bit(object);
}

bool census_take(struct census *census, struct memgc_heap *heap)
{
    census->heap = heap;
    heap_publish_runs(heap);
    if (!object_bitmap_create(&census->young, heap))
        return false;
    nursery_each_object(heap, note_young, &census->young);
    residents_each(heap, note_young, &census->young);
    return true;
}

bool census_has(const struct census *census, const void *value)
{
    if (!is_object(value) || !object_bitmap_covers(&census->young, value))
        return false;
    const struct nursery *nursery = &census->heap->nursery;
    const word *cell = cell_of(value);
    if ((uintptr_t)segment_of(cell) - nursery->start < nursery_open_bytes(nursery))
        return *object_bitmap_word(&census->young, value) & object_bitmap_bit(value);
    return cell_index(cell) < SEGMENT_WORDS && space_holds_object(&census->heap->space, cell);
}

void census_close(struct census *census)
{
    object_bitmap_free(&census->young);
}
