/* Copies that are yet to be scanned form a stack, which is linked through the first field of the
 * originals. It needs no memory of its own, so promotion cannot fail at any depth.
 */
#include "runtime/gc/minor.h"

#include "runtime/gc/ephemeron.h"
#include "runtime/gc/in_place_promotion.h"
#include "sdt/probes.h"

#include <string.h>

/* With less to copy than this, calling the workers costs more than it saves. */
enum { SHARE_FROM_WORDS = 4096 };

enum { OBJECTS_BETWEEN_OFFERS = 128, PREFETCH_SLOTS = 16, PREFETCH_CELL_WORDS = 64 };

/* The copying loop is compiled once for each of these, so the common ones test no flags. */
enum mode {
    ALONE,
    SHARED, /* other workers may reach the same object */
    CHECKED /* as SHARED, and fires the probe and looks for poison */
};

struct collection {
    enum mode mode;
    atomic_bool scanners_claimed;
    atomic_size_t promoted_words;
};

struct copier {
    enum mode mode;
    bool plain;            /* as the heap's values are; the loop is compiled for both */
    bool in_place;         /* the nursery has in-place objects; likewise */
    unsigned live_bitmap;  /* which tells them from young objects */
    uintptr_t first_young; /* the lowest address that a young reference can have */
    size_t young_bytes;
    bool black; /* copies must be marked */
    word *unscanned;
    size_t promoted_words;
    struct cell_runs *runs;
    struct memgc_heap *heap;
};

ALWAYS_INLINE void copy_words(word *to, const word *from, size_t words)
{
    /* Two moves of two words each, which may overlap, cover the commonest sizes. */
    if (words - 2 <= 2) {
        memcpy(to, from, 2 * sizeof *to);
        memcpy(to + words - 2, from + words - 2, 2 * sizeof *to);
    } else {
        memcpy(to, from, words * sizeof *to);
    }
}

ALWAYS_INLINE void push(struct copier *copier, word *original)
{
    original[1] = (word)copier->unscanned;
    copier->unscanned = original;
}

ALWAYS_INLINE word *pop(struct copier *copier)
{
    word *original = copier->unscanned;
    copier->unscanned = (word *)original[1];
    return original;
}

/* Forwarding needs no memory ordering: a worker that loses the race only stores the copy's address,
 * and never reads the copy. */
ALWAYS_INLINE void *promote(struct copier *copier, void *object)
{
    word *from = cell_of(object);
    word header = __atomic_load_n(from, __ATOMIC_RELAXED);
    if (header_is_forward(header))
        return (void *)header;
    if (copier->mode == CHECKED && header == POISON)
        os_fatal("a reference to %p is stale: it was not rooted across a collection", object);
    if (copier->in_place && cell_test(from, copier->live_bitmap))
        return object;

    size_t words = header >> MEMGC_SIZE_SHIFT_;
    unsigned size_class =
        size_class_of(copier->plain ? words : heap_cell_words(copier->heap, words, object));
    struct cell_run *run = &copier->runs->of_class[size_class];
    if (__builtin_expect(run->cursor == run->end, 0))
        space_refill_for_promotion(&copier->heap->space, run, size_class);
    word *to = run->cursor;
    if (copier->mode == ALONE) {
        copy_words(to, from, words);
        *from = (word)(to + 1);
    } else if (__atomic_compare_exchange_n(from, &header, (word)(to + 1), false, __ATOMIC_RELAXED,
                                           __ATOMIC_RELAXED)) {
        *to = header;
        copy_words(to + 1, from + 1, words - 1);
    } else {
        return (void *)header;
    }
    run->cursor = to + run->cell_words;
    __builtin_prefetch(to + PREFETCH_CELL_WORDS, 1);
    copier->promoted_words += words;

    const struct memgc_type *type = header_type(header);
    if (copier->black)
        cell_set(to, space_mark_bitmap(&copier->heap->space), false);
    if (type->field_count || (type->element != MEMGC_BYTES && words > 1))
        push(copier, from);
    if (copier->mode == CHECKED)
        probe_promotion((uintptr_t)object, (uintptr_t)(to + 1), words, type->name);
    return to + 1;
}

/* Two workers may come to one remembered slot, and then they store the same value. */
ALWAYS_INLINE void update(reference *slot, void *context)
{
    struct copier *copier = context;
    void *value = __atomic_load_n(slot, __ATOMIC_RELAXED);
    void *object = copier->plain ? value : values_address(&copier->heap->values, value);
    if ((uintptr_t)object - copier->first_young < copier->young_bytes &&
        (uintptr_t)object % WORD_BYTES == 0)
        __atomic_store_n(slot, value_moved(value, object, promote(copier, object)),
                         __ATOMIC_RELAXED);
}

static void update_root(reference *slot, void *copier)
{
    update(slot, copier);
}

static void visit_root(struct memgc_visitor *visitor, reference *slot)
{
    update_root(slot, visitor->context);
}

static void update_object(void *object, void *context)
{
    struct copier *copier = context;
    if (!ephemeron_awaits_young_key(copier->heap, object))
        object_each_slot(object, update_root, copier);
}

/* Passes a copy of the copier to the trace function, so that the loop's own copier can stay in
 * registers. */
ALWAYS_INLINE void update_traced(struct copier *copier, void *copy)
{
    struct copier spilled = *copier;
    if (!ephemeron_awaits_young_key(copier->heap, copy))
        traced_visit(copy, &(struct memgc_visitor){.visit = visit_root,
                                                   .context = &spilled,
                                                   .only = &copier->heap->nursery});
    copier->unscanned = spilled.unscanned;
    copier->promoted_words = spilled.promoted_words;
}

/* Gives every second item away, to split the work evenly, as marking does. */
static word *give_some(struct work_sharing *sharing, word *unscanned)
{
    uintptr_t batch[WORK_BATCH_ITEMS];
    size_t count = 0;
    for (word *kept = unscanned; kept && kept[1] && count < WORK_BATCH_ITEMS;
         kept = (word *)kept[1]) {
        batch[count++] = kept[1];
        kept[1] = ((word *)kept[1])[1];
    }
    struct copier rest = {.unscanned = unscanned};
    if (count > 0 && !work_sharing_give(sharing, batch, count))
        while (count > 0)
            push(&rest, (word *)batch[--count]);
    return rest.unscanned;
}

/* In the order of object_each_slot(). */
ALWAYS_INLINE void update_slots(struct copier *copier, char *copy, const struct layout *layout)
{
    for (size_t left = layout->field_count; left > 1; left--)
        update(object_field(copy, layout->type, left - 1), copier);
    if (layout->field_count > 0)
        update((reference *)(copy + layout->first_offset), copier);
    if (layout->elements_offset == LAYOUT_BYTES)
        return;
    if (layout->elements_offset == LAYOUT_TRACED) {
        update_traced(copier, copy);
        return;
    }
    reference *end = (reference *)cell_of(copy) + (*cell_of(copy) >> MEMGC_SIZE_SHIFT_);
    for (reference *slot = (reference *)(copy + layout->elements_offset); slot < end; slot++)
        update(slot, copier);
}

ALWAYS_INLINE void drain_as(struct copier *outer, enum mode mode, bool plain, bool in_place)
{
    struct copier copier = *outer; /* a local copy stays in registers */
    copier.mode = mode;
    copier.plain = plain;
    copier.in_place = in_place;
    struct layout layout = {0};
    for (unsigned scanned = 1; copier.unscanned; scanned++) {
        void *copy = (void *)__atomic_load_n(pop(&copier), __ATOMIC_RELAXED);
        layout_follow(&layout, copy);
        update_slots(&copier, copy, &layout);
        if (mode != ALONE && scanned % OBJECTS_BETWEEN_OFFERS == 0 &&
            work_sharing_is_wanted(&copier.heap->sharing))
            copier.unscanned = give_some(&copier.heap->sharing, copier.unscanned);
    }
    outer->unscanned = NULL;
    outer->promoted_words = copier.promoted_words;
}

static void drain(struct copier *copier)
{
    if (copier->mode == CHECKED)
        drain_as(copier, CHECKED, copier->plain, copier->in_place);
    else if (copier->mode == ALONE && copier->plain && !copier->in_place)
        drain_as(copier, ALONE, true, false);
    else if (copier->mode == ALONE && copier->plain)
        drain_as(copier, ALONE, true, true);
    else if (copier->mode == ALONE)
        drain_as(copier, ALONE, false, copier->in_place);
    else if (copier->plain)
        drain_as(copier, SHARED, true, copier->in_place);
    else
        drain_as(copier, SHARED, false, copier->in_place);
}

static void update_remembered(struct copier *copier, struct word_stack *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (i + PREFETCH_SLOTS < slots->count) {
            __builtin_prefetch((void *)slots->items[i + PREFETCH_SLOTS], 1);
            reference *soon = (reference *)slots->items[i + PREFETCH_SLOTS / 2];
            __builtin_prefetch(__atomic_load_n(soon, __ATOMIC_RELAXED), 1);
        }
        update_root((reference *)slots->items[i], copier);
        if (i % PREFETCH_SLOTS == 0)
            drain(copier);
    }
    word_stack_clear(slots);
}

static void claim_roots(struct copier *copier, struct mutator *mutator)
{
    if (atomic_exchange(&mutator->roots_claimed, true))
        return;
    roots_update_locals(mutator, (struct memgc_visitor){.visit = visit_root, .context = copier});
    update_remembered(copier, &mutator->remembered);
    drain(copier);
}

static struct copier copier_for(struct memgc_heap *heap, struct worker *worker, enum mode mode)
{
    return (struct copier){
        .mode = mode,
        .plain = heap->values.plain,
        .in_place = heap->nursery.in_place_words != 0,
        .live_bitmap = space_live_bitmap(&heap->space),
        .first_young = heap->nursery.start + WORD_BYTES,
        .young_bytes = heap->nursery.bytes,
        .black = major_is_marking(&heap->major),
        .runs = &worker->runs,
        .heap = heap,
    };
}

static void copy_job(struct memgc_heap *heap, struct worker *worker, void *context)
{
    struct collection *collection = context;
    struct copier copier = copier_for(heap, worker, collection->mode);
    work_sharing_join(&heap->sharing);

    /* A thread's own objects are the ones in its cache. */
    claim_roots(&copier, worker->mutator);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        claim_roots(&copier, mutator);
    if (!atomic_exchange(&collection->scanners_claimed, true)) {
        roots_update_scanners(heap,
                              (struct memgc_visitor){.visit = visit_root, .context = &copier});
        update_remembered(&copier, &heap->remembered);
        drain(&copier);
    }

    uintptr_t batch[WORK_BATCH_ITEMS];
    for (size_t count; (count = work_sharing_wait(&heap->sharing, batch)) > 0; drain(&copier))
        while (count > 0)
            push(&copier, (word *)batch[--count]);
    atomic_fetch_add(&collection->promoted_words, copier.promoted_words);
}

/* Scans every old object and handle, when a remembered set has lost slots for want of memory. */
static void update_everything_old(struct copier *copier)
{
    heap_publish_runs(copier->heap);
    space_each_object(&copier->heap->space, update_object, copier);
    roots_visit_handles(copier->heap,
                        &(struct memgc_visitor){.visit = visit_root, .context = copier});
    drain(copier);
}

static void update_ephemerons(struct copier *copier)
{
    struct memgc_visitor visitor = {.visit = visit_root, .context = copier};
    for (unsigned pass = 0; ephemerons_copy_values(copier->heap, &visitor, pass); pass++)
        drain(copier);
    drain(copier);
}

size_t minor_collect(struct mutator *leader)
{
    struct memgc_heap *heap = leader->heap;
    bool checking = heap->options.stress || heap->options.verify;
    bool shared =
        world_workers(heap) > 1 && (heap->nursery.expected_words >= SHARE_FROM_WORDS || checking);
    struct collection collection = {.mode = shared ? SHARED : ALONE};
    if (heap->options.stress || probe_promotion_enabled())
        collection.mode = CHECKED;
    struct copier copier = copier_for(heap, &heap->workers[0], collection.mode);

    if (atomic_exchange(&heap->remembered_overflowed, false))
        update_everything_old(&copier);
    in_place_each(heap, update_object, &copier);
    traced_take_changed(heap, update_object, &copier);
    drain(&copier);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        atomic_store(&mutator->roots_claimed, false);
    world_work(heap, copy_job, &collection, shared);

    update_ephemerons(&copier);
    weaks_update_young(heap);
    finalizers_revive_young(leader,
                            &(struct memgc_visitor){.visit = visit_root, .context = &copier});
    drain(&copier);
    weaks_drop_young(heap);
    object_watches_sweep_young(leader);
    nursery_empty(heap);
    return copier.promoted_words + atomic_load(&collection.promoted_words);
}
