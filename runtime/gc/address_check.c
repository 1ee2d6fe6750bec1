#include "runtime/gc/address_check.h"

#include "runtime/gc/in_place_promotion.h"

static void note_young(void *object, void *bitmap)
{
    *object_bitmap_word(bitmap, object) |= object_bitmap_bit(object);
}

bool address_check_open(struct address_check *check, struct memgc_heap *heap)
{
    check->heap = heap;
    heap_publish_runs(heap);
    if (!object_bitmap_create(&check->young, heap))
        return false;
    nursery_each_object(heap, note_young, &check->young);
    in_place_each(heap, note_young, &check->young);
    return true;
}

bool address_check_is_object(const struct address_check *check, const void *value)
{
    if (!is_object(value) || !object_bitmap_covers(&check->young, value))
        return false;
    const struct nursery *nursery = &check->heap->nursery;
    const word *cell = cell_of(value);
    if ((uintptr_t)segment_of(cell) - nursery->start < nursery_open_bytes(nursery))
        return *object_bitmap_word(&check->young, value) & object_bitmap_bit(value);
    return cell_index(cell) < SEGMENT_WORDS && space_holds_object(&check->heap->space, cell);
}

void address_check_close(struct address_check *check)
{
    object_bitmap_free(&check->young);
}
