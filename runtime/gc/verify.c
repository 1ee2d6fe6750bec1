/* The heap verifier. It runs in a pause, and aborts with a message that names the type and field at
 * fault. */
#include "runtime/gc/collect.h"

#include "runtime/gc/address_check.h"
#include "runtime/gc/ephemeron.h"
#include "runtime/gc/mutator.h"

struct verification {
    struct memgc_heap *heap;
    const struct address_check *addresses;
    /* Returns what is wrong with a reference to this object, or NULL. */
    const char *(*fault)(const struct verification *check, const void *target);
    void *holder;
    size_t old_words;
};

static const char *fault_if_missing(const struct verification *check, const void *target)
{
    if (address_check_is_object(check->addresses, target))
        return NULL;
    if (heap_is_young(check->heap, target))
        return "which has moved or died: was it stored without the barrier, or not rooted?";
    return "which is no object of this heap: was it freed for want of a root?";
}

static const char *fault_if_unmarked(const struct verification *check, const void *target)
{
    if (space_is_marked(&check->heap->space, target))
        return NULL;
    return "which is about to be freed: was a reference to it overwritten without the barrier?";
}

static const char *fault_of(const struct verification *check, const reference *slot)
{
    const void *target = heap_object_of(check->heap, *slot);
    return target ? check->fault(check, target) : NULL;
}

static void check_root(struct memgc_visitor *visitor, reference *slot)
{
    const struct verification *check = visitor->context;
    const char *fault = fault_of(check, slot);
    if (fault && visitor->name)
        os_fatal("root \"%s\" refers to %p, %s", visitor->name, *slot, fault);
    if (fault)
        os_fatal("the rooted variable at %p refers to %p, %s", (void *)slot, *slot, fault);
}

static void check_slot(reference *slot, void *context)
{
    const struct verification *check = context;
    const char *fault = fault_of(check, slot);
    if (!fault)
        return;
    const struct memgc_type *type = memgc_type_of(check->holder);
    for (size_t i = 0; i < type->field_count; i++)
        if (slot == object_field(check->holder, type, i))
            os_fatal("%s.%s at %p refers to %p, %s", type->name, type->fields[i].name,
                     check->holder, *slot, fault);
    os_fatal("%s[%td] at %p refers to %p, %s", type->name,
             slot - object_elements(check->holder, type), check->holder, *slot, fault);
}

static void check_traced_slot(struct memgc_visitor *visitor, reference *slot)
{
    const struct verification *check = visitor->context;
    const char *type = memgc_type_of(check->holder)->name;
    if (!slot || (uintptr_t)slot % WORD_BYTES != 0)
        os_fatal("the trace function of \"%s\" passes on %p, which is not an aligned slot", type,
                 (void *)slot);
    const char *fault = fault_of(check, slot);
    if (fault)
        os_fatal("%s%s%s at %p refers to %p, %s", type, visitor->field ? "." : "[]",
                 visitor->field ? visitor->field : "", check->holder, *slot, fault);
}

static void check_header(const struct memgc_heap *heap, void *object)
{
    word header = *cell_of(object);
    bool young = nursery_holds(&heap->nursery, object);
    size_t most_words = young ? YOUNG_MAX_WORDS : span_of(cell_of(object))->cell_words;
    if (header_is_forward(header) || !header_type(header) ||
        header >> MEMGC_SIZE_SHIFT_ > most_words)
        os_fatal("the header of the object at %p is damaged: was the one before it overrun?",
                 object);
}

static void check_young_header(void *object, void *heap)
{
    check_header(heap, object);
}

static void check_object(void *object, void *context)
{
    struct verification *check = context;
    check_header(check->heap, object);
    check->holder = object;
    struct memgc_visitor visitor = {.visit = check_traced_slot, .context = check};
    /* This comes first, since it is the walk that knows the slots' names. */
    if (memgc_type_of(object)->element == MEMGC_TRACED)
        traced_visit(object, &visitor);
    if (ephemeron_of(object)) {
        visitor.field = "key";
        check_traced_slot(&visitor, &ephemeron_of(object)->weak.target);
    }
    object_each_slot(object, check_slot, check);
}

void verify_references(struct memgc_heap *heap)
{
    nursery_each_object(heap, check_young_header, heap);
    struct address_check addresses;
    if (address_check_open(&addresses, heap)) {
        struct verification check = {
            .heap = heap, .addresses = &addresses, .fault = fault_if_missing};
        roots_visit_all(heap, &(struct memgc_visitor){.visit = check_root, .context = &check});
        nursery_each_object(heap, check_object, &check);
        heap_each_old_object(heap, check_object, &check);
    }
    address_check_close(&addresses);
    identities_verify(heap);
}

static void check_if_marked(void *object, void *context)
{
    struct verification *check = context;
    if (!space_is_marked(&check->heap->space, object))
        return;
    check_object(object, check);
    check->old_words += object_words(object);
}

void verify_marks(struct memgc_heap *heap)
{
    struct verification check = {.heap = heap, .fault = fault_if_unmarked};
    roots_visit_all(heap, &(struct memgc_visitor){.visit = check_root, .context = &check});
    heap_each_old_object(heap, check_if_marked, &check);
    size_t counted_words = atomic_load(&heap->major.marked_words) + heap->space.object_words -
                           heap->major.snapshot_words;
    if (check.old_words != counted_words)
        os_fatal("%zu words are marked, but %zu were counted", check.old_words, counted_words);
}

void memgc_verify(struct memgc_mutator *mutator)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    world_stop(self);
    verify_references(self->heap);
    world_resume(self->heap, self);
}
