/* The write barrier, for slots outside the nursery. It never collects, and never fails.
 *
 * It keeps two invariants. Every such slot that holds a young reference is in a remembered set;
 * duplicates are harmless. And while a major collection marks, no path that existed when it began
 * is cut before the object at its end is marked.
 */
#include "runtime/gc/mutator.h"

#include "runtime/gc/mark.h"

#include <string.h>

/* Slots before a minor collection is asked for; this bounds its pause. */
enum { REMEMBERED_SOFT_LIMIT = 32 * 1024 };

/* A thread that stores and never polls may fill 1/32 of the heap's limit with its set. */
enum { LIMIT_BYTES_PER_SLOT = 32 * WORD_BYTES };

static void remember(struct mutator *self, reference *slot)
{
    size_t most =
        max_size(self->heap->options.limit_bytes / LIMIT_BYTES_PER_SLOT, REMEMBERED_SOFT_LIMIT);
    if (self->remembered.count > most || !stack_push(&self->remembered, (uintptr_t)slot))
        atomic_store(&self->heap->remembered_too_few, true);
    if (self->remembered.count == REMEMBERED_SOFT_LIMIT) {
        self->wanted_cause = "remembered set full";
        mutator_interrupt(self);
    }
}

/* Accounts for a store that is about to be made. */
static inline void note_store(struct mutator *self, reference *slot, const void *value)
{
    struct memgc_heap *heap = self->heap;
    void *before = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (heap_is_young(heap, before))
        return; /* the store that put it there did all this */
    if (major_is_marking(&heap->major) && is_object(before))
        mark_shade(heap, &self->grey, before);
    if (heap_is_young(heap, value))
        remember(self, slot);
}

void memgc_store_slow_(struct memgc_mutator *mutator, void *slot, void *value)
{
    note_store(mutator_of(mutator), slot, value);
    __atomic_store_n((reference *)slot, value, __ATOMIC_RELAXED);
}

void memgc_copy(struct memgc_mutator *mutator, void *to, const void *from, size_t count)
{
    if (count == 0)
        return;
    if ((uintptr_t)to - mutator->nursery_ >= mutator->nursery_bytes_)
        for (size_t i = 0; i < count; i++)
            note_store(mutator_of(mutator), (reference *)to + i, ((const reference *)from)[i]);
    memmove(to, from, count * sizeof(reference));
}

void barrier_remember_fields(struct mutator *self, void *object)
{
    const struct memgc_type *type = memgc_type_of(object);
    for (size_t i = 0; i < type->field_count; i++)
        remember(self, object_field(object, type, i));
}
