#include "runtime/gc/residents.h"

#include "runtime/gc/conservative.h"
#include "sdt/probes.h"

/* Residents may fill this share of the nursery. More would slow each minor collection down, and
 * fewer would leave thinner tiles to the old space. */
enum { CROWDED_ONE_IN = 16 };

static void admit(void *object, void *context)
{
    struct memgc_heap *heap = context;
    cell_set(cell_of(object), space_live_bitmap(&heap->space), false);
    if (major_is_marking(&heap->major))
        cell_set(cell_of(object), space_mark_bitmap(&heap->space), false);
    heap->nursery.resident_words += object_words(object);
    probe_promotion((uintptr_t)object, (uintptr_t)object, object_words(object),
                    memgc_type_of(object)->name);
}

size_t residents_admit(struct memgc_heap *heap)
{
    size_t before = heap->nursery.resident_words;
    conservative_each_young(heap, admit, heap);
    return heap->nursery.resident_words - before;
}

static void each_with_bit(struct memgc_heap *heap, unsigned bitmap,
                          void (*visit)(void *object, void *context), void *context)
{
    const struct nursery *nursery = &heap->nursery;
    for (size_t i = 0; nursery->resident_words && i < nursery->stripes; i++) {
        size_t at = i * nursery->stripe_bytes, end = at + heap->workers[i].stripe.touched_to;
        while (at < end) {
            size_t bytes = min_size(end - at, SEGMENT_DATA_BYTES - at % SEGMENT_DATA_BYTES);
            word *start = nursery_address(nursery, at);
            cells_each(start, start + bytes / WORD_BYTES, bitmap, visit, context);
            at += bytes;
        }
    }
}

void residents_each(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                    void *context)
{
    each_with_bit(heap, space_live_bitmap(&heap->space), visit, context);
}

struct gap residents_next_gap(const struct memgc_heap *heap, word *from, word *end)
{
    if (!heap->nursery.resident_words)
        return (struct gap){from, end};
    unsigned live = space_live_bitmap(&heap->space);
    while (from < end && cell_test(from, live))
        from += object_words(from + 1);
    return (struct gap){from, cells_next(from, end, live)};
}

static void sweep_one(void *object, void *context)
{
    struct memgc_heap *heap = context;
    word *cell = cell_of(object);
    cell_clear(cell, space_mark_bitmap(&heap->space));
    if (cell_test(cell, space_live_bitmap(&heap->space)))
        return;
    size_t words = object_words(object);
    heap->nursery.resident_words -= words;
    if (heap->options.stress || heap->options.verify)
        poison(cell, words);
}

void residents_sweep(struct memgc_heap *heap)
{
    each_with_bit(heap, space_mark_bitmap(&heap->space), sweep_one, heap);
}

void residents_leave_behind(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    size_t open_words = nursery->open_stripes * nursery->share_bytes / WORD_BYTES;
    if (nursery->resident_words <= open_words / CROWDED_ONE_IN ||
        heap_room_bytes(heap) < 2 * nursery->bytes)
        return;
    size_t bytes = nursery_mapped_bytes(nursery);
    void *fresh = os_map_aligned(bytes);
    if (!fresh)
        return;
    for (size_t at = 0; at < bytes; at += SEGMENT_BYTES)
        space_adopt(&heap->space, (struct segment *)(nursery->start + at));
    nursery->start = (uintptr_t)fresh;
    nursery->resident_words = nursery->touched_bytes = 0;
    for (unsigned i = 0; i < nursery->stripes; i++)
        heap->workers[i].stripe = (struct stripe){0};
}
