#include "runtime/gc/ephemeron.h"

#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"

#include <memgc/lifetime.h>

/* A chain of ephemerons could need a pass for each link. After this many passes, a minor collection
 * keeps every key alive, and the next major one finds which are dead. */
enum { MAX_YOUNG_PASSES = 4 };

static void trace(struct memgc_visitor *visitor, void *object)
{
    memgc_visit_field(visitor, "value", &((struct ephemeron *)object)->value, 1);
}

const struct memgc_traced_type ephemeron_type = {
    {.name = "ephemeron", .size = sizeof(struct ephemeron), .element = MEMGC_TRACED}, trace};

struct memgc_weak *memgc_ephemeron_new(struct memgc_mutator *mutator, void *key, void *value)
{
    struct mutator *self = mutator_of(mutator);
    mutator_hold(self, key);
    mutator_hold(self, value);
    struct ephemeron *ephemeron =
        allocate(self, &ephemeron_type.type, 0, PLACE_ANYWHERE, __builtin_return_address(0));
    value = mutator_unhold(self);
    key = mutator_unhold(self);
    if (!ephemeron)
        return NULL;
    ephemeron->value = value;
    weak_register(self->heap, &ephemeron->weak, key);
    return &ephemeron->weak;
}

void *memgc_ephemeron_value(struct memgc_mutator *mutator, const struct memgc_weak *ephemeron)
{
    struct mutator *self = mutator_of(mutator);
    if (!ephemeron_of(ephemeron))
        os_fatal("memgc_ephemeron_value() is given an object of type \"%s\"",
                 memgc_type_of(ephemeron)->name);
    if (weak_target_is_dead(self->heap, ephemeron))
        return NULL;
    return weak_keep_alive(self, ephemeron_of(ephemeron)->value);
}

bool ephemeron_awaits_young_key(const struct memgc_heap *heap, const void *object)
{
    const struct ephemeron *ephemeron = ephemeron_of(object);
    return ephemeron && ephemeron->weak.target &&
           !minor_surviving_value(heap, ephemeron->weak.target);
}

bool ephemerons_copy_values(struct memgc_heap *heap, struct memgc_visitor *copier, unsigned pass)
{
    if (!heap->weaks.any_ephemerons)
        return false;
    bool last = pass == MAX_YOUNG_PASSES, copied = false;
    for (struct memgc_weak *weak = heap->weaks.young; weak; weak = weak->next) {
        void *survivor = minor_survivor(heap, weak);
        if (last) {
            /* Keep the key of an unreached ephemeron too, as this pass may yet reach it. */
            struct ephemeron *ephemeron = ephemeron_of(survivor ? survivor : weak);
            if (ephemeron)
                copier->visit(copier, &(void *){ephemeron->weak.target});
        }
        struct ephemeron *ephemeron = survivor ? ephemeron_of(survivor) : NULL;
        if (!ephemeron || ephemeron_awaits_young_key(heap, ephemeron))
            continue;
        copied |= ephemeron->value && !minor_surviving_value(heap, ephemeron->value);
        copier->visit(copier, &ephemeron->value);
    }
    return copied && !last;
}

static void *unmarked_key(const struct memgc_heap *heap, const struct ephemeron *ephemeron)
{
    void *key = heap_old_object_of(heap, ephemeron->weak.target);
    return key && !space_is_marked(&heap->space, key) ? key : NULL;
}

/* Two workers may mark a key and its ephemeron at once. Each calls this between setting its own
 * mark and testing the other's. The atomic operation orders them, so the later one sees both
 * marks. */
static void order_marks(struct memgc_heap *heap)
{
    atomic_fetch_add(&heap->weaks.mark_order, 1);
}

bool ephemeron_awaits_old_key(struct memgc_heap *heap, const void *object)
{
    const struct ephemeron *ephemeron = ephemeron_of(object);
    if (ephemeron && heap->weaks.waiting.count > 0)
        order_marks(heap);
    return ephemeron && unmarked_key(heap, ephemeron);
}

void ephemerons_key_marked(struct memgc_heap *heap, const void *key, struct memgc_visitor *visitor)
{
    struct ephemeron *ephemeron = (void *)word_table_get(&heap->weaks.waiting, (uintptr_t)key);
    if (ephemeron)
        order_marks(heap);
    for (; ephemeron; ephemeron = ephemeron->next_with_key)
        if (space_is_marked(&heap->space, ephemeron))
            visitor->visit(visitor, &ephemeron->value);
}

static void index_one(struct memgc_heap *heap, struct memgc_visitor *shader,
                      struct ephemeron *ephemeron)
{
    uintptr_t key = (uintptr_t)unmarked_key(heap, ephemeron);
    if (key) {
        ephemeron->next_with_key = (void *)word_table_get(&heap->weaks.waiting, key);
        if (word_table_put(&heap->weaks.waiting, key, (uintptr_t)ephemeron))
            return;
        shader->visit(shader, &ephemeron->weak.target); /* memory is short, so the key lives on */
    }
    if (space_is_marked(&heap->space, ephemeron))
        shader->visit(shader, &ephemeron->value);
}

bool ephemerons_index_some(struct memgc_heap *heap, struct memgc_visitor *shader,
                           struct quota *quota)
{
    struct weaks *weaks = &heap->weaks;
    if (!weaks->any_ephemerons)
        return true;
    for (; *weaks->cursor && quota_take(quota); weaks->cursor = &(*weaks->cursor)->next)
        if (ephemeron_of(*weaks->cursor))
            index_one(heap, shader, ephemeron_of(*weaks->cursor));
    return !*weaks->cursor;
}
