#include "runtime/gc/traced.h"

#include "runtime/gc/mutator.h"

struct traced_walk {
    void (*visit_slot)(reference *slot, void *context);
    void (*visit_object)(void *object, void *context);
    void *context;
};

void traced_check_type(const struct memgc_type *type)
{
    if (!((const struct memgc_traced_type *)type)->trace)
        os_fatal("type \"%s\" is MEMGC_TRACED, and has no trace function", type->name);
}

void traced_visit(void *object, struct memgc_visitor *visitor)
{
    const struct memgc_type *type = memgc_type_of(object);
    traced_check_type(type); /* inline allocation does not check the type */
    ((const struct memgc_traced_type *)type)->trace(visitor, object);
}

void memgc_visit_field(struct memgc_visitor *visitor, const char *name, void *slots, size_t count)
{
    visitor->field = name;
    memgc_visit(visitor, slots, count);
    visitor->field = NULL;
}

static void pass_slot(struct memgc_visitor *visitor, reference *slot)
{
    const struct traced_walk *walk = visitor->context;
    walk->visit_slot(slot, walk->context);
}

void traced_each_slot(void *object, void (*visit)(reference *slot, void *context), void *context)
{
    struct traced_walk walk = {.visit_slot = visit, .context = context};
    traced_visit(object, &(struct memgc_visitor){.visit = pass_slot, .context = &walk});
}

static void add(struct memgc_heap *heap, struct word_table *changed, uintptr_t object)
{
    if (!word_table_put(changed, object, 0))
        atomic_store(&heap->remembered_overflowed, true);
}

bool traced_remember(struct mutator *self, void *object)
{
    if (word_table_find(&self->changed, (uintptr_t)object))
        return false;
    add(self->heap, &self->changed, (uintptr_t)object);
    barrier_count_remembered(self, self->changed.count);
    return true;
}

void memgc_will_change(struct memgc_mutator *mutator, void *object)
{
    struct mutator *self = mutator_of(mutator);
    if (heap_is_young(self->heap, object))
        return;
    heap_check_object(self->heap, object, __func__);
    /* Marking begins only after a minor collection, so once between two of those is enough. */
    if (traced_remember(self, object) && major_is_marking(&self->heap->major))
        object_each_slot(object, barrier_shade, self);
}

static bool add_to_heap(struct word_entry *entry, void *context)
{
    struct memgc_heap *heap = context;
    add(heap, &heap->changed, entry->key);
    return true;
}

void traced_leave(struct mutator *mutator)
{
    word_table_filter(&mutator->changed, add_to_heap, mutator->heap);
    word_table_clear(&mutator->changed);
}

static bool pass_object(struct word_entry *entry, void *context)
{
    const struct traced_walk *walk = context;
    walk->visit_object((void *)entry->key, walk->context);
    return true;
}

static void take(struct word_table *changed, struct traced_walk *walk)
{
    if (changed->count == 0)
        return;
    /* Visiting may remember an object again. */
    struct word_table taken = *changed;
    *changed = (struct word_table){0};
    word_table_filter(&taken, pass_object, walk);
    word_table_clear(&taken);
}

void traced_take_changed(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                         void *context)
{
    struct traced_walk walk = {.visit_object = visit, .context = context};
    take(&heap->changed, &walk);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        take(&mutator->changed, &walk);
}
