#include "runtime/gc/mark.h"

#include "runtime/gc/ephemeron.h"

/* Objects wait in a queue this long after they are prefetched, to hide the memory's latency. */
enum { QUEUE_LENGTH = 32, LIST_AHEAD_WORDS = 128 };

/* An item costs its references and this much more, in words. */
enum { ITEM_COST_WORDS = 4 };

/* After this much work, a worker counts it against the budget and checks for idle workers. */
enum { ROUND_WORDS = 2048 };

/* An item of work is an object's address with a number in the top bits. 0 says that the object was
 * merely seen: its mark is tested when it leaves the queue, by when that too has been prefetched.
 * Any other number says that it is marked, and which part of it is to be scanned. */
enum { PART_SHIFT = 48, MAX_PARTS = 0xffff, MIN_PART_SLOTS = 256 };

#define ONE_PART (UINT64_C(1) << PART_SHIFT)

struct slice {
    size_t budget_words;
    bool shared;
    atomic_size_t cost_words;
};

struct marker {
    bool shared;
    unsigned bitmap;
    struct word_stack *grey;
    size_t marked_words;
    struct memgc_heap *heap;
};

/* What the innermost loop works on. To stay in registers, it has the grey stack as two pointers,
 * which load_stack() and store_stack() keep in step with the stack itself. */
struct mark_round {
    struct marker marker;
    bool plain; /* the heap's values are plain, and no ephemeron waits for its key */
    uintptr_t *top, *end;
    uintptr_t *queue;
    size_t queued, scanned;
    struct layout layout;
};

static void *item_object(uintptr_t item)
{
    return (void *)(item % ONE_PART);
}

/* For an item that no stack has room for: marks its object, so that a rescan of the heap finds
 * it. */
static __attribute__((cold)) void overflow(struct memgc_heap *heap, uintptr_t item)
{
    atomic_store(&heap->major.overflowed, true);
    void *object = item_object(item);
    if (cell_set(cell_of(object), space_mark_bitmap(&heap->space), true) || item / ONE_PART == 1)
        atomic_fetch_add(&heap->major.marked_words, object_words(object));
}

ALWAYS_INLINE void push(struct memgc_heap *heap, struct word_stack *grey, uintptr_t item)
{
    if (!word_stack_push(grey, item))
        overflow(heap, item);
}

static void push_all(struct memgc_heap *heap, struct word_stack *grey, const uintptr_t *items,
                     size_t count)
{
    if (!word_stack_append(grey, items, count))
        for (size_t i = 0; i < count; i++)
            overflow(heap, items[i]);
}

void mark_shade(struct memgc_heap *heap, struct word_stack *grey, void *object)
{
    if (cell_set(cell_of(object), space_mark_bitmap(&heap->space), true))
        push(heap, grey, (uintptr_t)object + ONE_PART);
}

static void shade_root(reference *slot, void *context)
{
    struct memgc_heap *heap = context;
    void *object = heap_object_of(heap, *slot);
    if (object && cell_set(cell_of(object), space_mark_bitmap(&heap->space), false))
        push(heap, &heap->workers[0].grey, (uintptr_t)object + ONE_PART);
}

static void visit_root(struct memgc_visitor *visitor, reference *slot)
{
    shade_root(slot, visitor->context);
}

struct memgc_visitor mark_visitor(struct memgc_heap *heap)
{
    return (struct memgc_visitor){.visit = visit_root, .context = heap};
}

void mark_adopt(struct memgc_heap *heap, struct word_stack *grey)
{
    /* A loop of stores can make millions grey, so it is the shorter stack that is copied. */
    struct word_stack leaders = heap->workers[0].grey;
    if (grey->count > leaders.count + ROUND_WORDS) {
        heap->workers[0].grey = *grey;
        *grey = leaders;
    }
    push_all(heap, &heap->workers[0].grey, grey->items, grey->count);
    word_stack_clear(grey);
}

ALWAYS_INLINE void load_stack(struct mark_round *round)
{
    const struct word_stack *grey = round->marker.grey;
    round->top = grey->items + grey->count;
    round->end = grey->items + grey->capacity;
}

ALWAYS_INLINE void store_stack(const struct mark_round *round)
{
    round->marker.grey->count = (size_t)(round->top - round->marker.grey->items);
}

ALWAYS_INLINE void put_off(struct mark_round *round, uintptr_t item)
{
    if (__builtin_expect(round->top != round->end, 1)) {
        *round->top++ = item;
        return;
    }
    store_stack(round);
    push_all(round->marker.heap, round->marker.grey, &(uintptr_t){item}, 1);
    load_stack(round);
}

ALWAYS_INLINE bool queue_has_room(const struct mark_round *round)
{
    return round->queued - round->scanned < QUEUE_LENGTH;
}

ALWAYS_INLINE void enqueue(struct mark_round *round, uintptr_t item)
{
    word *cell = cell_of(item_object(item));
    __builtin_prefetch(cell);
    /* Along a linked list the queue is empty, so it hides no latency. Promotion has laid the list
     * out in order, though, so the later nodes can be prefetched by address. */
    __builtin_prefetch(cell + (round->queued == round->scanned ? LIST_AHEAD_WORDS : 2));
    __builtin_prefetch(cell_bitmap_word(cell, round->marker.bitmap));
    round->queue[round->queued++ % QUEUE_LENGTH] = item;
}

ALWAYS_INLINE void see(struct mark_round *round, void *value)
{
    void *object = round->plain ? value : heap_object_of(round->marker.heap, value);
    if (!is_object(object))
        return;
    if (queue_has_room(round))
        enqueue(round, (uintptr_t)object);
    else
        put_off(round, (uintptr_t)object);
}

static void see_slot(struct memgc_visitor *visitor, reference *slot)
{
    const struct marker *marker = visitor->context;
    void *object = heap_object_of(marker->heap, *slot);
    if (object)
        push(marker->heap, marker->grey, (uintptr_t)object);
}

static size_t see_traced(struct memgc_heap *heap, struct word_stack *grey, void *object)
{
    struct marker marker = {.grey = grey, .heap = heap};
    struct memgc_visitor visitor = {.visit = see_slot, .context = &marker};
    if (!ephemeron_awaits_old_key(heap, object))
        traced_visit(object, &visitor);
    return visitor.slots;
}

ALWAYS_INLINE size_t scan_traced(struct mark_round *round, void *object)
{
    store_stack(round);
    size_t slots = see_traced(round->marker.heap, round->marker.grey, object);
    load_stack(round);
    return slots;
}

ALWAYS_INLINE void scan_as_key(struct mark_round *round, const void *object)
{
    struct marker marker = {.grey = round->marker.grey, .heap = round->marker.heap};
    store_stack(round);
    ephemerons_key_marked(marker.heap, object,
                          &(struct memgc_visitor){.visit = see_slot, .context = &marker});
    load_stack(round);
}

ALWAYS_INLINE size_t scan_elements(struct mark_round *round, void *object, size_t part)
{
    size_t offset = round->layout.elements_offset;
    size_t from = 0, to = object_words(object) - 1 - offset / WORD_BYTES;
    if (__builtin_expect(to > MIN_PART_SLOTS, 0)) {
        size_t part_slots = MIN_PART_SLOTS + to / MAX_PARTS;
        from = (part - 1) * part_slots;
        if (from + part_slots < to) {
            to = from + part_slots;
            put_off(round, (uintptr_t)object + (part + 1) * ONE_PART);
        }
    }
    const reference *slots = (reference *)((char *)object + offset);
    for (size_t i = from; i < to; i++)
        see(round, slots[i]);
    return to - from;
}

/* Returns the cost. */
ALWAYS_INLINE size_t scan(struct mark_round *round, uintptr_t item)
{
    void *object = item_object(item);
    size_t part = item / ONE_PART;
    if (part == 0 && !cell_set(cell_of(object), round->marker.bitmap, round->marker.shared))
        return ITEM_COST_WORDS;
    const struct layout *layout = &round->layout;
    layout_follow(&round->layout, object);
    if (__builtin_expect(part > 1, 0))
        return ITEM_COST_WORDS + scan_elements(round, object, part);

    size_t cost_words = ITEM_COST_WORDS + layout->field_count;
    round->marker.marked_words += object_words(object);
    if (layout->field_count > 0)
        see(round, *(reference *)((char *)object + layout->first_offset));
    for (size_t i = 1; i < layout->field_count; i++)
        see(round, *object_field(object, layout->type, i));
    if (!round->plain && round->marker.heap->weaks.waiting.count > 0)
        scan_as_key(round, object);
    if (layout->elements_offset == LAYOUT_BYTES)
        return cost_words;
    if (layout->elements_offset == LAYOUT_TRACED)
        return cost_words + scan_traced(round, object);
    return cost_words + scan_elements(round, object, 1);
}

ALWAYS_INLINE size_t scan_round_as(struct marker *marker, size_t budget_words, bool shared,
                                   bool plain)
{
    uintptr_t queue[QUEUE_LENGTH];
    struct mark_round round = {.marker = *marker, .plain = plain, .queue = queue};
    round.marker.shared = shared;
    load_stack(&round);
    size_t cost_words = 0;
    while (cost_words < budget_words) {
        while (queue_has_room(&round) && round.top != round.marker.grey->items)
            enqueue(&round, *--round.top);
        if (round.scanned == round.queued)
            break;
        cost_words += scan(&round, queue[round.scanned++ % QUEUE_LENGTH]);
    }
    while (round.queued != round.scanned)
        put_off(&round, queue[--round.queued % QUEUE_LENGTH]);
    store_stack(&round);
    marker->marked_words = round.marker.marked_words;
    return cost_words;
}

static size_t scan_round(struct marker *marker, size_t budget_words)
{
    if (!marker->heap->values.plain || marker->heap->weaks.waiting.count > 0)
        return scan_round_as(marker, budget_words, marker->shared, false);
    if (marker->shared)
        return scan_round_as(marker, budget_words, true, true);
    return scan_round_as(marker, budget_words, false, true);
}

/* Gives every second item away. Items deeper in the stack tend to lead to more work, so this splits
 * it more evenly than giving the top half. */
static void give_some(struct marker *marker)
{
    struct word_stack *grey = marker->grey;
    uintptr_t batch[WORK_BATCH_ITEMS];
    size_t count = min_size(grey->count / 2, WORK_BATCH_ITEMS);
    uintptr_t *top = grey->items + grey->count - 2 * count;
    for (size_t i = 0; i < count; i++) {
        batch[i] = top[2 * i];
        top[i] = top[2 * i + 1];
    }
    grey->count -= count;
    if (!work_sharing_give(&marker->heap->sharing, batch, count))
        push_all(marker->heap, grey, batch, count);
}

static void mark_job(struct memgc_heap *heap, struct worker *worker, void *context)
{
    struct slice *slice = context;
    struct marker marker = {slice->shared, space_mark_bitmap(&heap->space), &worker->grey, 0, heap};
    work_sharing_join(&heap->sharing);
    for (;;) {
        if (worker->grey.count == 0) {
            uintptr_t batch[WORK_BATCH_ITEMS];
            size_t count = work_sharing_wait(&heap->sharing, batch);
            if (count == 0)
                break;
            push_all(heap, &worker->grey, batch, count);
            if (worker->grey.count == 0)
                continue;
        }
        size_t cost_words = scan_round(&marker, min_size(slice->budget_words, ROUND_WORDS));
        if (atomic_fetch_add(&slice->cost_words, cost_words) + cost_words >= slice->budget_words) {
            work_sharing_leave(&heap->sharing);
            break;
        }
        if (worker->grey.count > 1 && work_sharing_is_wanted(&heap->sharing))
            give_some(&marker);
    }
    atomic_fetch_add(&heap->major.marked_words, marker.marked_words);
}

static void rescan_if_marked(void *object, void *context)
{
    struct memgc_heap *heap = context;
    if (!space_is_marked(&heap->space, object))
        return;
    if (!ephemeron_awaits_old_key(heap, object))
        object_each_slot(object, shade_root, heap);
    struct memgc_visitor shader = mark_visitor(heap);
    ephemerons_key_marked(heap, object, &shader);
    if (heap->workers[0].grey.count)
        world_work(heap, mark_job, &(struct slice){.budget_words = SIZE_MAX}, false);
}

size_t mark_some(struct memgc_heap *heap, size_t budget_words)
{
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        mark_adopt(heap, &mutator->grey);
    struct slice slice = {.budget_words = budget_words, .shared = world_workers(heap) > 1};
    world_work(heap, mark_job, &slice, slice.shared);

    uintptr_t batch[WORK_BATCH_ITEMS];
    push_all(heap, &heap->workers[0].grey, batch, work_sharing_take(&heap->sharing, batch));
    for (unsigned i = 1; i < world_workers(heap); i++)
        mark_adopt(heap, &heap->workers[i].grey);

    /* Memory is short, so finishing matters more than the budget. */
    while (heap->workers[0].grey.count == 0 && atomic_exchange(&heap->major.overflowed, false))
        heap_each_old_object(heap, rescan_if_marked, heap);
    return atomic_load(&slice.cost_words);
}

bool mark_is_done(struct memgc_heap *heap)
{
    return heap->workers[0].grey.count == 0 && !atomic_load(&heap->major.overflowed);
}
