#include "runtime/gc/finalizer.h"

#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"

#include <errno.h>
#include <memgc/lifetime.h>

struct finalizer {
    struct finalizer *next;
    void *object;
    memgc_finalizer *finalize;
    void *context;
};

static void move_first(struct finalizer **from, struct finalizer **to)
{
    struct finalizer *finalizer = *from;
    *from = finalizer->next;
    finalizer->next = *to;
    *to = finalizer;
}

int memgc_finalizer_add(struct memgc_mutator *mutator, void *object, memgc_finalizer *finalize,
                        void *context)
{
    if (!is_object(object) || !finalize)
        os_fatal("memgc_finalizer_add() needs an object and a function");
    struct memgc_heap *heap = mutator_of(mutator)->heap;
    struct finalizers *all = &heap->finalizers;
    struct finalizer **list = heap_is_young(heap, object) ? &all->young : &all->old;
    heap_lock(heap);
    struct finalizer *finalizer = slab_take(&all->records, sizeof *finalizer);
    if (finalizer) {
        *finalizer = (struct finalizer){*list, object, finalize, context};
        *list = finalizer;
    }
    heap_unlock(heap);
    return finalizer ? 0 : -ENOMEM;
}

static void leave_unclaimed(struct finalizers *all, struct finalizer **list)
{
    while (*list)
        move_first(list, &all->unclaimed);
    atomic_store(&all->has_unclaimed, all->unclaimed != NULL);
}

/* This comes after all the dead are chosen, or an object with two finalisers would look alive to
 * the second. */
static void revive(struct mutator *leader, struct finalizer *dead, struct memgc_visitor *reviver)
{
    for (struct finalizer *finalizer = dead; finalizer; finalizer = finalizer->next)
        reviver->visit(reviver, &finalizer->object);
    if (leader->finalizers.running || leader->in_callback || leader->postponed)
        leave_unclaimed(&leader->heap->finalizers, &dead);
    while (dead)
        move_first(&dead, &leader->finalizers.due);
}

void finalizers_revive_young(struct mutator *leader, struct memgc_visitor *reviver)
{
    struct finalizers *all = &leader->heap->finalizers;
    struct finalizer *dead = NULL;
    while (all->young) {
        void *survivor = minor_survivor(leader->heap, all->young->object);
        if (survivor)
            all->young->object = survivor;
        move_first(&all->young, survivor ? &all->old : &dead);
    }
    revive(leader, dead, reviver);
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
    revive(leader, dead, reviver);
    return !all->chosen;
}

static void visit_list(struct finalizer *list, struct memgc_visitor *visitor)
{
    for (; list; list = list->next)
        visitor->visit(visitor, &list->object);
}

void finalizers_visit_due(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    visitor->name = "finalizer queue";
    visit_list(heap->finalizers.unclaimed, visitor);
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator)) {
        visit_list(mutator->finalizers.due, visitor);
        visit_list(mutator->finalizers.running, visitor);
    }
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

static void claim_all(struct mutator *self)
{
    struct finalizers *all = &self->heap->finalizers;
    heap_lock(self->heap);
    self->finalizers.due = all->unclaimed;
    all->unclaimed = NULL;
    atomic_store(&all->has_unclaimed, false);
    heap_unlock(self->heap);
}

void finalizers_run_next(struct mutator *self)
{
    if (!self->finalizers.due) {
        claim_all(self);
        return;
    }
    move_first(&self->finalizers.due, &self->finalizers.running);
    const struct finalizer *finalizer = self->finalizers.running;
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
