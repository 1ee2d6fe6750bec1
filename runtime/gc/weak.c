#include "runtime/gc/weak.h"

#include "runtime/gc/mark.h"
#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"

#include <memgc/lifetime.h>

struct memgc_weak {
    void *target;
    struct memgc_weak *next;
};

static const struct memgc_type weak_type = {.name = "weak", .size = sizeof(struct memgc_weak)};

struct memgc_weak *memgc_weak_new(struct memgc_mutator *mutator, void *target)
{
    struct mutator *self = mutator_of(mutator);
    struct memgc_heap *heap = self->heap;
    mutator_hold(self, target);
    struct memgc_weak *weak = allocate(self, &weak_type, 0, false, __builtin_return_address(0));
    target = mutator_unhold(self);
    if (!weak)
        return NULL;
    heap_lock(heap);
    *weak = (struct memgc_weak){target, heap->weaks.young};
    heap->weaks.young = weak;
    heap_unlock(heap);
    return weak;
}

/* While references are being cleared, those that have not had their turn must agree with the rest.
 */
static void *target_of(const struct memgc_heap *heap, const struct memgc_weak *weak)
{
    void *target = weak->target;
    bool dead = heap->chore == CHORE_CLEAR_WEAKS && is_object(target) &&
                !heap_is_young(heap, target) && !space_is_marked(&heap->space, target);
    return dead ? NULL : target;
}

bool memgc_weak_refers_to(struct memgc_mutator *mutator, const struct memgc_weak *weak,
                          const void *object)
{
    return target_of(mutator_of(mutator)->heap, weak) == object;
}

void *memgc_weak_get(struct memgc_mutator *mutator, const struct memgc_weak *weak)
{
    struct mutator *self = mutator_of(mutator);
    struct memgc_heap *heap = self->heap;
    void *target = target_of(heap, weak);
    /* The target may have been unreachable when the snapshot was taken. */
    if (major_is_marking(&heap->major) && is_object(target) && !heap_is_young(heap, target))
        mark_shade(heap, &self->grey, target);
    return target;
}

void weaks_update_young(struct memgc_heap *heap)
{
    for (struct memgc_weak *weak = heap->weaks.young; weak; weak = weak->next) {
        struct memgc_weak *copy = minor_survivor(heap, weak);
        (copy ? copy : weak)->target = minor_survivor(heap, weak->target);
    }
}

void weaks_drop_young(struct memgc_heap *heap)
{
    while (heap->weaks.young) {
        struct memgc_weak *weak = minor_survivor(heap, heap->weaks.young);
        heap->weaks.young = heap->weaks.young->next;
        if (weak && is_object(weak->target)) {
            weak->next = heap->weaks.old;
            heap->weaks.old = weak;
        }
    }
}

static void move_first(struct memgc_weak **from, struct memgc_weak **to)
{
    struct memgc_weak *weak = *from;
    *from = weak->next;
    weak->next = *to;
    *to = weak;
}

bool weaks_clear_some(struct memgc_heap *heap, struct quota *quota)
{
    struct weaks *weaks = &heap->weaks;
    while (*weaks->cursor && quota_take(quota)) {
        struct memgc_weak *weak = *weaks->cursor;
        if (!space_is_marked(&heap->space, weak->target)) {
            weak->target = NULL;
            *weaks->cursor = weak->next;
        } else if (space_is_marked(&heap->space, weak)) {
            weaks->cursor = &weak->next;
        } else {
            move_first(weaks->cursor, &weaks->unmarked);
        }
    }
    return !*weaks->cursor;
}

bool weaks_drop_some(struct memgc_heap *heap, struct quota *quota)
{
    struct weaks *weaks = &heap->weaks;
    while (weaks->unmarked && quota_take(quota)) {
        if (space_is_marked(&heap->space, weaks->unmarked))
            move_first(&weaks->unmarked, &weaks->old);
        else
            weaks->unmarked = weaks->unmarked->next;
    }
    return !weaks->unmarked;
}
