/* Between a sweep and the next marking the mark bits are free, and here they say "pinned". A span
 * that is to be emptied is made to look unswept. An object that leaves it gets a forwarding header,
 * as in the nursery, and the bits of a dead cell.
 */
#include "runtime/gc/compact.h"

#include "runtime/gc/conservative.h"
#include "runtime/gc/sweep.h"
#include "sdt/probes.h"

#include <string.h>

static void pin(struct memgc_visitor *visitor, reference *slot)
{
    struct memgc_heap *heap = visitor->context;
    word *cell = cell_of(value_object(*slot));
    if (!nursery_holds(&heap->nursery, cell + 1) && span_of(cell)->size_class)
        cell_set(cell, space_mark_bitmap(&heap->space), false);
}

static void find_pins(struct memgc_heap *heap)
{
    struct memgc_visitor visitor = {.visit = pin, .context = heap};
    identities_visit_pinned(heap, &visitor);
    conservative_visit(heap, &visitor);
    finalizers_visit_due(heap, &visitor); /* one may be running */
}

static void condemn(const struct space *space, struct cell_span *span)
{
    span->epoch = space->epoch - 1;
}

static size_t live_cells(const struct space *space, const struct cell_span *span)
{
    return span_count_bits(span, space_live_bitmap(space));
}

static bool is_worth_emptying(const struct space *space, const struct cell_span *span)
{
    return 3 * live_cells(space, span) <= 2 * span_cells(span) &&
           span_count_bits(span, space_mark_bitmap(space)) == 0;
}

/* Keeps the first thin spans, until there are holes for the objects of all the others. Neighbours
 * on the list are neighbours in memory, so whole segments come free. */
static void condemn_thin_spans(struct space *space, struct cell_span **list)
{
    size_t holes = 0, movers = 0;
    for (const struct cell_span *span = *list; span; span = span->next) {
        if (is_worth_emptying(space, span))
            movers += live_cells(space, span);
        else
            holes += span_cells(span) - live_cells(space, span);
    }
    while (*list) {
        struct cell_span *span = *list;
        bool thin = is_worth_emptying(space, span);
        if (thin && holes >= movers) {
            condemn(space, span);
            *list = span->next;
            continue;
        }
        if (thin) {
            movers -= live_cells(space, span);
            holes += span_cells(span) - live_cells(space, span);
        }
        list = &span->next;
    }
}

/* Spans that came from the nursery are always emptied, since allocation cannot use their holes.
 * Under stress every span is, so that a reference which the heap was not told of soon points at
 * poison. */
static void condemn_others(struct segment *segment, void *context)
{
    struct memgc_heap *heap = context;
    for (struct cell_span *span = segment_span_from(segment, 0); span; span = span_after(span))
        if (span->size_class == SPAN_MIXED || (span->size_class && heap->options.stress))
            condemn(&heap->space, span);
}

static void choose_spans(struct memgc_heap *heap)
{
    struct space *space = &heap->space;
    if (heap->options.stress)
        memset(space->partial, 0, sizeof space->partial);
    for (unsigned i = 0; i < CLASS_COUNT; i++)
        condemn_thin_spans(space, &space->partial[i]);
    granules_each_segment(&space->granules, condemn_others, heap);
}

static void move(void *object, void *context)
{
    struct memgc_heap *heap = context;
    struct space *space = &heap->space;
    word *from = cell_of(object);
    if (cell_test(from, space_mark_bitmap(space)))
        return;
    const struct cell_span *span = span_of(from);
    size_t words = object_words(object);
    size_t cell_words =
        span->size_class == SPAN_MIXED ? heap_cell_words(heap, words, object) : span->cell_words;
    word *to = space_allocate(space, &heap->workers[0].runs, cell_words, heap_room_bytes(heap));
    if (!to)
        return;
    memcpy(to, from, words * WORD_BYTES);
    *from = (word)(to + 1);
    cell_clear(from, space_live_bitmap(space));
    cell_set(from, space_mark_bitmap(space), false);
    probe_compaction((uintptr_t)object, (uintptr_t)(to + 1), words, memgc_type_of(to + 1)->name);
}

static void move_out_of(struct segment *segment, void *context)
{
    struct memgc_heap *heap = context;
    const struct space *space = &heap->space;
    for (struct cell_span *span = segment_span_from(segment, 0); span; span = span_after(span)) {
        if (span->epoch != space->epoch)
            cells_each(span_start(span), span_end(span), space_live_bitmap(space), move, heap);
        else if (span->size_class)
            span_clear_bits(span, space_mark_bitmap(space));
    }
}

static void *new_place(void *object)
{
    word header = *cell_of(object);
    return header_is_forward(header) ? (void *)header : object;
}

static void update(reference *slot, void *heap)
{
    void *object = heap_object_of(heap, *slot);
    if (object && new_place(object) != object)
        *slot = value_moved(*slot, object, new_place(object));
}

static void update_root(struct memgc_visitor *visitor, reference *slot)
{
    update(slot, visitor->context);
}

static void update_object(void *object, void *heap)
{
    object_each_slot(object, update, heap);
}

static void update_references(struct memgc_heap *heap)
{
    struct memgc_visitor visitor = {.visit = update_root, .context = heap};
    roots_visit_all(heap, &visitor);
    finalizers_visit_waiting(heap, &visitor);
    heap_each_old_object(heap, update_object, heap);
    for (struct memgc_weak **link = &heap->weaks.old; *link; link = &(*link)->next) {
        *link = new_place(*link);
        update(&(*link)->target, heap);
    }
    for (struct object_watch *watch = heap->watches.old; watch; watch = watch->next)
        watch->object = new_place(watch->object);
    identities_follow_moves(heap);
}

void compact(struct memgc_heap *heap)
{
    find_pins(heap);
    choose_spans(heap);
    granules_each_segment(&heap->space.granules, move_out_of, heap);
    update_references(heap);
    sweep_again(&heap->space);
}
