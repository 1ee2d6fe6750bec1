#include "runtime/gc/mark.h"

/* Objects wait in a queue this long after they are prefetched, to hide the memory's latency. */
enum { QUEUE_LENGTH = 32 };

/* An item costs its references and this much more, in words. */
enum { ITEM_COST_WORDS = 4 };

/* A worker looks up after this much work, to share it out and to count it. */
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
    struct stack *grey;
    size_t marked_words;
    struct memgc_heap *heap;
};

static void *item_object(uintptr_t item)
{
    return (void *)(item % ONE_PART);
}

/* An item that no stack has room for is found again by its mark. */
static __attribute__((cold)) void overflow(struct memgc_heap *heap, uintptr_t item)
{
    atomic_store(&heap->major.overflowed, true);
    void *object = item_object(item);
    if (cell_set(cell_of(object), space_mark_bitmap(&heap->space), true) || item / ONE_PART == 1)
        atomic_fetch_add(&heap->major.marked_words, object_words(object));
}

ALWAYS_INLINE void push(struct memgc_heap *heap, struct stack *grey, uintptr_t item)
{
    if (!stack_push(grey, item))
        overflow(heap, item);
}

static void push_all(struct memgc_heap *heap, struct stack *grey, const uintptr_t *items,
                     size_t count)
{
    if (!stack_append(grey, items, count))
        for (size_t i = 0; i < count; i++)
            overflow(heap, items[i]);
}

void mark_shade(struct memgc_heap *heap, struct stack *grey, void *object)
{
    if (cell_set(cell_of(object), space_mark_bitmap(&heap->space), true))
        push(heap, grey, (uintptr_t)object + ONE_PART);
}

static void shade_root(reference *slot, void *context)
{
    struct memgc_heap *heap = context;
    if (is_object(*slot))
        mark_shade(heap, &heap->workers[0].grey, *slot);
}

static void visit_root(struct memgc_visitor *visitor, reference *slot)
{
    shade_root(slot, visitor->context);
}

struct memgc_visitor mark_visitor(struct memgc_heap *heap)
{
    return (struct memgc_visitor){.visit = visit_root, .context = heap};
}

void mark_adopt(struct memgc_heap *heap, struct stack *grey)
{
    push_all(heap, &heap->workers[0].grey, grey->items, grey->count);
    stack_clear(grey);
}

ALWAYS_INLINE void see(struct marker *marker, void *value)
{
    if (is_object(value))
        push(marker->heap, marker->grey, (uintptr_t)value);
}

ALWAYS_INLINE size_t scan_elements(struct marker *marker, uintptr_t item,
                                   const struct memgc_type *type)
{
    void *object = item_object(item);
    size_t length = object_element_refs(object, type);
    size_t part_slots = MIN_PART_SLOTS + length / MAX_PARTS;
    size_t from = (item / ONE_PART - 1) * part_slots;
    size_t to = min_size(from + part_slots, length);
    if (to < length)
        push(marker->heap, marker->grey, item + ONE_PART);
    const reference *slots = object_elements(object, type);
    for (size_t i = from; i < to; i++)
        see(marker, slots[i]);
    return to - from;
}

/* Returns the cost. */
ALWAYS_INLINE size_t scan(struct marker *marker, uintptr_t item)
{
    void *object = item_object(item);
    size_t cost_words = ITEM_COST_WORDS;
    if (item < ONE_PART) {
        if (!cell_set(cell_of(object), marker->bitmap, marker->shared))
            return cost_words;
        item += ONE_PART;
    }
    const struct memgc_type *type = memgc_type_of(object);
    if (item / ONE_PART == 1) {
        marker->marked_words += object_words(object);
        cost_words += type->field_count;
        const struct memgc_field *field = type->fields;
        for (size_t left = type->field_count; left > 0; left--, field++)
            see(marker, *(reference *)((char *)object + field->offset));
    }
    if (type->element == MEMGC_REFS)
        cost_words += scan_elements(marker, item, type);
    return cost_words;
}

ALWAYS_INLINE size_t scan_round_as(struct marker *outer, size_t budget_words, bool shared)
{
    struct marker marker = *outer; /* a local copy stays in registers */
    marker.shared = shared;
    uintptr_t queue[QUEUE_LENGTH];
    size_t queued = 0, scanned = 0, cost_words = 0;
    for (;;) {
        while (queued - scanned < QUEUE_LENGTH && marker.grey->count && cost_words < budget_words) {
            uintptr_t item = stack_pop(marker.grey);
            __builtin_prefetch(cell_of(item_object(item)));
            __builtin_prefetch(cell_bitmap_word(cell_of(item_object(item)), marker.bitmap));
            __builtin_prefetch((word *)item_object(item) + 1);
            queue[queued++ % QUEUE_LENGTH] = item;
        }
        if (scanned == queued)
            break;
        cost_words += scan(&marker, queue[scanned++ % QUEUE_LENGTH]);
    }
    outer->marked_words = marker.marked_words;
    return cost_words;
}

static size_t scan_round(struct marker *marker, size_t budget_words)
{
    if (marker->shared)
        return scan_round_as(marker, budget_words, true);
    return scan_round_as(marker, budget_words, false);
}

/* Gives every second item away, since the deeper ones tend to lead to more. */
static void give_some(struct marker *marker)
{
    struct stack *grey = marker->grey;
    uintptr_t gift[GANG_GIFT_ITEMS];
    size_t count = min_size(grey->count / 2, GANG_GIFT_ITEMS);
    uintptr_t *top = grey->items + grey->count - 2 * count;
    for (size_t i = 0; i < count; i++) {
        gift[i] = top[2 * i];
        top[i] = top[2 * i + 1];
    }
    grey->count -= count;
    if (!gang_give(&marker->heap->gang, gift, count))
        push_all(marker->heap, grey, gift, count);
}

static void mark_job(struct memgc_heap *heap, struct worker *worker, void *context)
{
    struct slice *slice = context;
    struct marker marker = {slice->shared, space_mark_bitmap(&heap->space), &worker->grey, 0, heap};
    gang_join(&heap->gang);
    for (;;) {
        if (worker->grey.count == 0) {
            uintptr_t gift[GANG_GIFT_ITEMS];
            size_t count = gang_wait(&heap->gang, gift);
            if (count == 0)
                break;
            push_all(heap, &worker->grey, gift, count);
        }
        size_t cost_words = scan_round(&marker, min_size(slice->budget_words, ROUND_WORDS));
        if (atomic_fetch_add(&slice->cost_words, cost_words) + cost_words >= slice->budget_words) {
            gang_quit(&heap->gang);
            break;
        }
        if (worker->grey.count > 1 && gang_is_hungry(&heap->gang))
            give_some(&marker);
    }
    atomic_fetch_add(&heap->major.marked_words, marker.marked_words);
}

static void rescan_if_marked(void *object, void *context)
{
    struct memgc_heap *heap = context;
    if (!space_is_marked(&heap->space, object))
        return;
    object_each_slot(object, shade_root, heap);
    if (heap->workers[0].grey.count)
        world_work(heap, mark_job, &(struct slice){.budget_words = SIZE_MAX}, false);
}

size_t mark_some(struct memgc_heap *heap, size_t budget_words)
{
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        mark_adopt(heap, &mutator->grey);
    struct slice slice = {.budget_words = budget_words, .shared = world_workers(heap) > 1};
    world_work(heap, mark_job, &slice, slice.shared);

    uintptr_t gift[GANG_GIFT_ITEMS];
    push_all(heap, &heap->workers[0].grey, gift, gang_take(&heap->gang, gift));
    for (unsigned i = 1; i < world_workers(heap); i++)
        mark_adopt(heap, &heap->workers[i].grey);

    /* Memory is short, so finishing matters more than the budget. */
    while (heap->workers[0].grey.count == 0 && atomic_exchange(&heap->major.overflowed, false)) {
        heap_publish_runs(heap);
        space_each_object(&heap->space, rescan_if_marked, heap);
    }
    return atomic_load(&slice.cost_words);
}

bool mark_is_done(struct memgc_heap *heap)
{
    return heap->workers[0].grey.count == 0 && !atomic_load(&heap->major.overflowed);
}
