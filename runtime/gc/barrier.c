/* The write barrier, for slots outside the nursery. It never collects, and never fails.
 *
 * It keeps two invariants. Every such slot that holds a young reference is in a remembered set;
 * duplicates are harmless. And while a major collection marks, no path that existed when it began
 * is cut before the object at its end is marked.
 *
 * The inline barrier calls this file only for a value in the mutator's watched range. Programs that
 * were compiled against release 0.1 call it for every value, so nothing here relies on that filter.
 */
#include "runtime/gc/mark.h"
#include "runtime/gc/mutator.h"

#include <string.h>

/* A mutator asks for a minor collection when it has remembered this many slots, to bound the
 * pause. */
enum { REMEMBERED_SOFT_LIMIT = 32 * 1024 };

/* A thread that stores and never polls may fill 1/32 of the heap's limit with its set. */
enum { LIMIT_BYTES_PER_SLOT = 32 * WORD_BYTES };

/* Stores during marking are counted in batches of this many, to spare the heap's lock. */
enum { STORES_PER_CHARGE = 64 * 1024 };

/* A copy is searched for young references this many at a time. */
enum { BLOCK_SLOTS = 32 };

void barrier_set_filter(struct mutator *mutator)
{
    const struct memgc_heap *heap = mutator->heap;
    bool check_nursery_slots = heap->nursery.in_place_words && major_is_marking(&heap->major);
    mutator->inline_part.nursery_ = heap->nursery.start;
    mutator->inline_part.nursery_bytes_ = check_nursery_slots ? 0 : heap->nursery.bytes;
    mutator->inline_part.watched_bytes_ =
        major_is_marking(&heap->major) ? SIZE_MAX : heap->nursery.reach_bytes;
}

void barrier_count_remembered(struct mutator *self, size_t entries)
{
    if (entries == 1)
        atomic_store_explicit(&self->heap->remembered_any, true, memory_order_relaxed);
    if (entries == REMEMBERED_SOFT_LIMIT) {
        self->wanted_cause = "remembered set full";
        mutator_interrupt(self);
    }
}

static void remember(struct mutator *self, reference *slot)
{
    struct memgc_heap *heap = self->heap;
    if ((uintptr_t)slot - heap->nursery.start < heap->nursery.bytes)
        return; /* see in_place_promotion.h */
    size_t most = max_size(heap->options.limit_bytes / LIMIT_BYTES_PER_SLOT, REMEMBERED_SOFT_LIMIT);
    if (self->remembered.count > most || !word_stack_push(&self->remembered, (uintptr_t)slot)) {
        atomic_store(&heap->remembered_overflowed, true);
        atomic_store(&heap->remembered_any, true);
    }
    barrier_count_remembered(self, self->remembered.count);
}

/* Every store is slow until marking ends, and allocation drives marking. So these stores count
 * as allocation, or a program that hardly allocates would stay slow. */
static void charge_marking_stores(struct mutator *self)
{
    heap_lock(self->heap);
    bool spent = nursery_charge(&self->heap->nursery, self->marking_stores);
    heap_unlock(self->heap);
    self->marking_stores = 0;
    if (spent && !self->wanted_cause) {
        self->wanted_cause = "stores during marking";
        mutator_interrupt(self);
    }
}

static inline void shade_overwritten(struct mutator *self, const reference *slots, size_t count)
{
    struct memgc_heap *heap = self->heap;
    for (size_t i = 0; i < count; i++) {
        void *before = heap_old_object_of(heap, __atomic_load_n(&slots[i], __ATOMIC_RELAXED));
        if (before && !space_is_marked(&heap->space, before))
            mark_shade(heap, &self->grey, before);
    }
    self->marking_stores += count;
    if (self->marking_stores >= STORES_PER_CHARGE)
        charge_marking_stores(self);
}

void barrier_shade(reference *slot, void *mutator)
{
    shade_overwritten(mutator, slot, 1);
}

/* A slot that holds a young reference already was remembered by the store that put it there. */
static inline void remember_if_new(struct mutator *self, reference *slot, const void *value)
{
    if (heap_holds_young(self->heap, value) &&
        !heap_holds_young(self->heap, __atomic_load_n(slot, __ATOMIC_RELAXED)))
        remember(self, slot);
}

void memgc_store_watched_(struct memgc_mutator *mutator, void *slot, void *value)
{
    struct mutator *self = mutator_of(mutator);
    if (major_is_marking(&self->heap->major))
        shade_overwritten(self, slot, 1);
    remember_if_new(self, slot, value);
    __atomic_store_n((reference *)slot, value, __ATOMIC_RELAXED);
}

void memgc_store_slow_(struct memgc_mutator *mutator, void *slot, void *value)
{
    memgc_store_watched_(mutator, slot, value);
}

/* The barrier runs after the exchange, when the replaced value is known for certain. That is safe,
 * because no pause can come between the two. */
bool memgc_compare_exchange(struct memgc_mutator *mutator, void *slot, void *expected,
                            void *desired)
{
    struct mutator *self = mutator_of(mutator);
    reference *before = expected;
    if (!__atomic_compare_exchange_n((reference *)slot, before, desired, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return false;
    if ((uintptr_t)slot - mutator->nursery_ < mutator->nursery_bytes_)
        return true;
    if (major_is_marking(&self->heap->major))
        shade_overwritten(self, before, 1);
    if (heap_holds_young(self->heap, desired) && !heap_holds_young(self->heap, *before))
        remember(self, slot);
    return true;
}

/* With no comparison and no branch, this compiles to vector instructions. The top bit says that an
 * offset is neither negative nor past the nursery's end. */
static bool block_may_hold_young(const struct nursery *nursery, const word *block)
{
    word first = nursery->start + WORD_BYTES, end = first + nursery->bytes, inside = 0;
    for (size_t i = 0; i < BLOCK_SLOTS; i++)
        inside |= ~(block[i] - first) & (block[i] - end);
    return (intptr_t)inside < 0;
}

static void remember_copied(struct mutator *self, reference *to, const reference *from,
                            size_t count)
{
    bool boxed = self->heap->nursery.reach_bytes == SIZE_MAX;
    for (size_t at = 0; at < count; at += BLOCK_SLOTS) {
        size_t end = min_size(at + BLOCK_SLOTS, count);
        if (end - at < BLOCK_SLOTS || boxed ||
            block_may_hold_young(&self->heap->nursery, (const word *)from + at))
            for (size_t i = at; i < end; i++)
                remember_if_new(self, &to[i], from[i]);
    }
}

/* Whether the copy is known to have no young reference. If the ranges overlap, the source is in the
 * same old object, and no old object holds a young reference while no slot is remembered. The load
 * can be relaxed, as the program must order this copy after the stores to that object. */
static bool copies_only_old(struct memgc_heap *heap, uintptr_t to, uintptr_t from, size_t bytes)
{
    return (to - from < bytes || from - to < bytes) &&
           !atomic_load_explicit(&heap->remembered_any, memory_order_relaxed);
}

void memgc_copy(struct memgc_mutator *mutator, void *to, const void *from, size_t count)
{
    struct mutator *self = mutator_of(mutator);
    size_t bytes = count * sizeof(reference);
    if (count == 0)
        return;
    if ((uintptr_t)to - mutator->nursery_ >= mutator->nursery_bytes_) {
        /* This includes references that only shift within the object: they may move from a part
         * that is yet to be scanned into one that has been. */
        if (major_is_marking(&self->heap->major))
            shade_overwritten(self, to, count);
        if (!copies_only_old(self->heap, (uintptr_t)to, (uintptr_t)from, bytes))
            remember_copied(self, to, from, count);
    }
    memmove(to, from, bytes);
}

void barrier_remember_fields(struct mutator *self, void *object)
{
    const struct memgc_type *type = memgc_type_of(object);
    for (size_t i = 0; i < type->field_count; i++)
        remember(self, object_field(object, type, i));
    if (type->element == MEMGC_TRACED)
        traced_remember(self, object);
}
