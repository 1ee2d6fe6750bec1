#include "runtime/gc/in_place_promotion.h"

#include "runtime/gc/conservative.h"
#include "sdt/probes.h"

/* In-place objects may fill this share of the nursery before it is mapped anew. A larger share
 * would slow each minor collection down, and a smaller one would give the old space granules that
 * are emptier. */
enum { MAX_SHARE_ONE_IN = 16 };

static void promote_one(void *object, void *context)
{
    struct memgc_heap *heap = context;
    cell_set(cell_of(object), space_live_bitmap(&heap->space), false);
    if (major_is_marking(&heap->major))
        cell_set(cell_of(object), space_mark_bitmap(&heap->space), false);
    heap->nursery.in_place_words += object_words(object);
    probe_promotion((uintptr_t)object, (uintptr_t)object, object_words(object),
                    memgc_type_of(object)->name);
}

size_t in_place_promote(struct memgc_heap *heap)
{
    size_t before = heap->nursery.in_place_words;
    conservative_each_young(heap, promote_one, heap);
    return heap->nursery.in_place_words - before;
}

static void each_with_bit(struct memgc_heap *heap, unsigned bitmap,
                          void (*visit)(void *object, void *context), void *context)
{
    const struct nursery *nursery = &heap->nursery;
    for (size_t i = 0; nursery->in_place_words && i < nursery->stripes; i++) {
        size_t at = i * nursery->stripe_bytes, end = at + heap->workers[i].stripe.touched_to;
        while (at < end) {
            size_t bytes = min_size(end - at, SEGMENT_DATA_BYTES - at % SEGMENT_DATA_BYTES);
            word *start = nursery_address(nursery, at);
            cells_each(start, start + bytes / WORD_BYTES, bitmap, visit, context);
            at += bytes;
        }
    }
}

void in_place_each(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                   void *context)
{
    each_with_bit(heap, space_live_bitmap(&heap->space), visit, context);
}

struct gap in_place_next_gap(const struct memgc_heap *heap, word *from, word *end)
{
    if (!heap->nursery.in_place_words)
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
    heap->nursery.in_place_words -= words;
    if (heap->options.stress || heap->options.verify)
        poison(cell, words);
}

void in_place_sweep(struct memgc_heap *heap)
{
    each_with_bit(heap, space_mark_bitmap(&heap->space), sweep_one, heap);
}

void in_place_replace_nursery(struct memgc_heap *heap)
{
    struct nursery *nursery = &heap->nursery;
    size_t open_words = nursery->open_stripes * nursery->share_bytes / WORD_BYTES;
    if (nursery->in_place_words <= open_words / MAX_SHARE_ONE_IN ||
        heap_room_bytes(heap) < 2 * nursery->bytes)
        return;
    size_t bytes = nursery_mapped_bytes(nursery);
    void *fresh = os_map_aligned(bytes);
    if (!fresh)
        return;
    for (size_t at = 0; at < bytes; at += SEGMENT_BYTES)
        space_adopt(&heap->space, (struct segment *)(nursery->start + at));
    nursery->start = (uintptr_t)fresh;
    nursery->in_place_words = nursery->touched_bytes = 0;
    for (unsigned i = 0; i < nursery->stripes; i++)
        heap->workers[i].stripe = (struct stripe){0};
}
