#include "runtime/gc/finalizer.h"

#include "runtime/gc/list.h"
#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"

#include <errno.h>
#include <memgc/lifetime.h>

struct finalizer {
    struct finalizer *next, **back;
    struct finalizer *next_of_object; /* in the index */
    void *object;
    memgc_finalizer *finalize; /* NULL if it was cancelled when it was due */
    void *context;
    bool due;
};

static void move_first(struct finalizer **from, struct finalizer **to)
{
    struct finalizer *finalizer = *from;
    LIST_UNLINK(finalizer);
    LIST_PUSH(to, finalizer);
}

static void drop_index(struct finalizers *all)
{
    word_table_clear(&all->index);
    all->indexed = false;
}

static void add_to_index(struct finalizers *all, struct finalizer *finalizer)
{
    if (!all->indexed || !finalizer->finalize)
        return;
    struct word_entry *entry = word_table_claim(&all->index, (uintptr_t)finalizer->object);
    if (!entry) {
        drop_index(all);
        return;
    }
    finalizer->next_of_object = (struct finalizer *)entry->value;
    entry->value = (uintptr_t)finalizer;
}

static void remove_from_index(struct finalizers *all, struct finalizer *finalizer)
{
    if (!all->indexed || !finalizer->finalize)
        return;
    struct word_entry *entry = word_table_find(&all->index, (uintptr_t)finalizer->object);
    struct finalizer *first = (struct finalizer *)entry->value, **link = &first;
    while (*link != finalizer)
        link = &(*link)->next_of_object;
    *link = finalizer->next_of_object;
    entry->value = (uintptr_t)first;
    if (!first)
        word_table_remove(&all->index, entry);
}

static void index_list(struct finalizers *all, struct finalizer *list)
{
    for (; list; list = list->next)
        add_to_index(all, list);
}

static void build_index(struct memgc_heap *heap)
{
    struct finalizers *all = &heap->finalizers;
    all->indexed = true;
    index_list(all, all->young);
    index_list(all, all->old);
    index_list(all, all->chosen);
    index_list(all, all->unclaimed);
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator))
        index_list(all, mutator->finalizers.due);
}

int memgc_finalizer_add(struct memgc_mutator *mutator, void *object, memgc_finalizer *finalize,
                        void *context)
{
    if (!is_object(object) || !finalize)
        os_fatal("memgc_finalizer_add() needs an object and a function");
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    heap_check_object(heap, object, __func__);
    struct finalizers *all = &heap->finalizers;
    struct finalizer **list = heap_is_young(heap, object) ? &all->young : &all->old;
    heap_lock(heap);
    struct finalizer *finalizer = slab_take(&all->records, sizeof *finalizer);
    if (finalizer) {
        *finalizer = (struct finalizer){.object = object, .finalize = finalize, .context = context};
        LIST_PUSH(list, finalizer);
        add_to_index(all, finalizer);
    }
    heap_unlock(heap);
    return finalizer ? 0 : -ENOMEM;
}

/* A finaliser that is due is only disabled. It stays on its list, which a thread may be testing
 * without the lock. */
static void cancel(struct finalizers *all, struct finalizer *finalizer)
{
    remove_from_index(all, finalizer);
    finalizer->finalize = NULL;
    if (finalizer->due)
        return;
    if (all->cursor == &finalizer->next)
        all->cursor = finalizer->back;
    LIST_UNLINK(finalizer);
    slab_give(&all->records, finalizer);
}

int memgc_finalizer_remove(struct memgc_mutator *mutator, void *object, memgc_finalizer *finalize,
                           void *context)
{
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    struct finalizers *all = &heap->finalizers;
    heap_lock(heap);
    if (!all->indexed)
        build_index(heap);
    struct finalizer *found = (struct finalizer *)word_table_get(&all->index, (uintptr_t)object);
    while (found && (found->finalize != finalize || found->context != context))
        found = found->next_of_object;
    if (found)
        cancel(all, found);
    int error = all->indexed ? -ENOENT : -ENOMEM;
    heap_unlock(heap);
    return found ? 0 : error;
}

static void leave_unclaimed(struct finalizers *all, struct finalizer **list)
{
    while (*list)
        move_first(list, &all->unclaimed);
    atomic_store(&all->has_unclaimed, all->unclaimed != NULL);
}

/* Call this only when all dead objects have been chosen. Otherwise an object with two finalisers
 * would be revived for the first, and look alive to the second. */
static void revive(struct mutator *leader, struct finalizer **dead, struct memgc_visitor *reviver)
{
    struct finalizers *all = &leader->heap->finalizers;
    for (struct finalizer *finalizer = *dead; finalizer; finalizer = finalizer->next) {
        remove_from_index(all, finalizer);
        roots_visit_object(leader->heap, reviver, &finalizer->object);
        add_to_index(all, finalizer);
        finalizer->due = true;
    }
    if (leader->finalizers.running || leader->in_callback || leader->postponed)
        leave_unclaimed(all, dead);
    while (*dead)
        move_first(dead, &leader->finalizers.due);
}

void finalizers_revive_young(struct mutator *leader, struct memgc_visitor *reviver)
{
    struct finalizers *all = &leader->heap->finalizers;
    struct finalizer *dead = NULL;
    while (all->young) {
        void *survivor = minor_survivor(leader->heap, all->young->object);
        if (survivor) {
            remove_from_index(all, all->young);
            all->young->object = survivor;
            add_to_index(all, all->young);
        }
        move_first(&all->young, survivor ? &all->old : &dead);
    }
    revive(leader, &dead, reviver);
}

bool finalizers_choose_some(struct memgc_heap *heap, struct quota *quota)
{
    struct finalizers *all = &heap->finalizers;
    while (*all->cursor && quota_take(quota)) {
        if (space_is_marked(&heap->space, (*all->cursor)->object))
            all->cursor = &(*all->cursor)->next;
        else
            move_first(all->cursor, &all->chosen);
    }
    return !*all->cursor;
}

bool finalizers_revive_some(struct mutator *leader, struct memgc_visitor *reviver,
                            struct quota *quota)
{
    struct finalizers *all = &leader->heap->finalizers;
    struct finalizer *dead = NULL;
    while (all->chosen && quota_take(quota))
        move_first(&all->chosen, &dead);
    revive(leader, &dead, reviver);
    return !all->chosen;
}

static void visit_list(const struct memgc_heap *heap, struct finalizer *list,
                       struct memgc_visitor *visitor)
{
    for (; list; list = list->next)
        roots_visit_object(heap, visitor, &list->object);
}

void finalizers_visit_due(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    visitor->name = "finalizer queue";
    visit_list(heap, heap->finalizers.unclaimed, visitor);
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator)) {
        visit_list(heap, mutator->finalizers.due, visitor);
        visit_list(heap, mutator->finalizers.running, visitor);
    }
}

void finalizers_visit_waiting(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    drop_index(&heap->finalizers);
    visit_list(heap, heap->finalizers.old, visitor);
}

static void retire_running(struct mutator *mutator)
{
    slab_give(&mutator->heap->finalizers.records, mutator->finalizers.running);
    mutator->finalizers.running = NULL;
}

bool finalizers_are_due(const struct mutator *self)
{
    return !self->finalizers.running &&
           (self->finalizers.due || atomic_load(&self->heap->finalizers.has_unclaimed));
}

/* Returns NULL if other threads have taken all that were due. */
static const struct finalizer *begin_next(struct mutator *self)
{
    struct finalizers *all = &self->heap->finalizers;
    struct finalizer_thread *own = &self->finalizers;
    heap_lock(self->heap);
    if (!own->due) {
        while (all->unclaimed)
            move_first(&all->unclaimed, &own->due);
        atomic_store(&all->has_unclaimed, false);
    }
    if (own->due) {
        remove_from_index(all, own->due);
        move_first(&own->due, &own->running);
    }
    heap_unlock(self->heap);
    return own->running;
}

void finalizers_run_next(struct mutator *self)
{
    const struct finalizer *finalizer = begin_next(self);
    if (!finalizer)
        return;
    if (finalizer->finalize)
        finalizer->finalize(&self->inline_part, finalizer->object, finalizer->context);
    heap_lock(self->heap);
    retire_running(self);
    heap_unlock(self->heap);
}

void finalizers_leave(struct mutator *mutator)
{
    if (mutator->finalizers.running)
        retire_running(mutator);
    leave_unclaimed(&mutator->heap->finalizers, &mutator->finalizers.due);
}

void finalizers_free(struct finalizers *all)
{
    drop_index(all);
    slab_free(&all->records);
}
