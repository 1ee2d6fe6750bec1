#include "runtime/gc/weak.h"

#include "runtime/gc/ephemeron.h"
#include "runtime/gc/mark.h"
#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"

#include <memgc/lifetime.h>

static const struct memgc_type weak_type = {.name = "weak", .size = sizeof(struct memgc_weak)};

void weak_register(struct memgc_heap *heap, struct memgc_weak *weak, void *target)
{
    heap_lock(heap);
    *weak = (struct memgc_weak){target, heap->weaks.young};
    heap->weaks.young = weak;
    if (ephemeron_of(weak))
        heap->weaks.any_ephemerons = true;
    heap_unlock(heap);
}

struct memgc_weak *memgc_weak_new(struct memgc_mutator *mutator, void *target)
{
    struct mutator *self = mutator_of(mutator);
    mutator_hold(self, target);
    struct memgc_weak *weak =
        allocate(self, &weak_type, 0, PLACE_ANYWHERE, __builtin_return_address(0));
    target = mutator_unhold(self);
    if (weak)
        weak_register(self->heap, weak, target);
    return weak;
}

bool weak_target_is_dead(const struct memgc_heap *heap, const struct memgc_weak *weak)
{
    if (heap->mark_step != MARK_STEP_CLEAR_WEAKS)
        return false;
    const void *target = heap_old_object_of(heap, weak->target);
    return target && !space_is_marked(&heap->space, target);
}

static void *target_of(const struct memgc_heap *heap, const struct memgc_weak *weak)
{
    return weak_target_is_dead(heap, weak) ? NULL : weak->target;
}

void *weak_keep_alive(struct mutator *self, void *value)
{
    struct memgc_heap *heap = self->heap;
    /* It may have been unreachable when the snapshot was taken. */
    void *object = major_is_marking(&heap->major) ? heap_old_object_of(heap, value) : NULL;
    if (object)
        mark_shade(heap, &self->grey, object);
    return value;
}

bool memgc_weak_refers_to(struct memgc_mutator *mutator, const struct memgc_weak *weak,
                          const void *object)
{
    return target_of(mutator_of(mutator)->heap, weak) == object;
}

void *memgc_weak_get(struct memgc_mutator *mutator, const struct memgc_weak *weak)
{
    struct mutator *self = mutator_of(mutator);
    return weak_keep_alive(self, target_of(self->heap, weak));
}

static void clear(struct memgc_weak *weak)
{
    struct ephemeron *ephemeron = ephemeron_of(weak);
    weak->target = NULL;
    if (ephemeron)
        ephemeron->value = NULL;
}

void weaks_update_young(struct memgc_heap *heap)
{
    for (struct memgc_weak *weak = heap->weaks.young; weak; weak = weak->next) {
        struct memgc_weak *copy = minor_survivor(heap, weak);
        /* The copier may have used the original's first word. */
        struct memgc_weak *current = copy ? copy : weak;
        void *target = minor_surviving_value(heap, current->target);
        if (target)
            current->target = target;
        else if (current->target)
            clear(current);
    }
}

void weaks_drop_young(struct memgc_heap *heap)
{
    while (heap->weaks.young) {
        struct memgc_weak *weak = minor_survivor(heap, heap->weaks.young);
        heap->weaks.young = heap->weaks.young->next;
        if (weak && heap_object_of(heap, weak->target)) {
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
        if (!space_is_marked(&heap->space, value_object(weak->target))) {
            clear(weak);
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
