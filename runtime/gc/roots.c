#include "runtime/gc/roots.h"

#include "runtime/gc/coroutine.h"
#include "runtime/gc/mutator.h"

/* Rooted variables lie far apart in a deep stack, so each is prefetched this many iterations
 * ahead. */
enum { PREFETCH_LOCALS = 64 };

void memgc_roots_full_(void)
{
    os_fatal("too many variables are rooted: is a scope never closed?");
}

/* The values that a visitor wants, as a range that one comparison tests. */
struct value_filter {
    uintptr_t first;
    size_t bytes;
};

static struct value_filter filter_of(const struct memgc_visitor *visitor)
{
    if (!visitor->only)
        return (struct value_filter){0, SIZE_MAX};
    return (struct value_filter){visitor->only->start, visitor->only->reach_bytes};
}

/* Two workers may come to one slot, if it is a root twice. */
ALWAYS_INLINE void offer(struct memgc_visitor *visitor, struct value_filter filter, reference *slot)
{
    uintptr_t value = (uintptr_t)__atomic_load_n(slot, __ATOMIC_RELAXED);
    if (__builtin_expect(value - filter.first <= filter.bytes, 0))
        visitor->visit(visitor, slot);
}

void memgc_visit(struct memgc_visitor *visitor, void *slots, size_t count)
{
    struct value_filter filter = filter_of(visitor);
    for (size_t i = 0; i < count; i++)
        offer(visitor, filter, (reference *)slots + i);
    visitor->slots += count;
}

void roots_visit_object(const struct memgc_heap *heap, struct memgc_visitor *visitor, void **object)
{
    void *value = values_wrap(&heap->values, *object);
    visitor->visit(visitor, &value);
    if (value_object(value) != *object)
        *object = value_object(value);
}

void roots_visit_variables(void **first, void **end, struct memgc_visitor *visitor)
{
    struct value_filter filter = filter_of(visitor);
    size_t count = (size_t)(end - first);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_LOCALS < count)
            __builtin_prefetch(first[i + PREFETCH_LOCALS]);
        offer(visitor, filter, first[i]);
    }
    visitor->slots += count;
}

void roots_check_scope(const struct mutator *mutator)
{
    uintptr_t first = (uintptr_t)(mutator->stack ? mutator->stack->variables : mutator->locals);
    if ((uintptr_t)mutator->inline_part.roots_top_ - first >
        (uintptr_t)mutator->inline_part.roots_end_ - first)
        os_fatal("a scope was closed on another root stack than its own: "
                 "is a call to memgc_stack_switch() missing?");
}

void roots_visit_locals(struct mutator *mutator, struct memgc_visitor *visitor)
{
    void **top = mutator->inline_part.roots_top_;
    roots_check_scope(mutator);
    if (mutator->stack) {
        visitor->name = mutator->stack->name;
        roots_visit_variables(mutator->stack->variables, top, visitor);
        top = mutator->locals_top;
    }
    visitor->name = NULL;
    roots_visit_variables(mutator->locals, top, visitor);
    memgc_visit(visitor, mutator->held, mutator->held_count);
}

/* A callee may assign to any caller's variable through a pointer, so none can be passed over. */
void roots_update_locals(struct mutator *mutator, struct memgc_visitor visitor)
{
    visitor.only = &mutator->heap->nursery;
    roots_visit_locals(mutator, &visitor);
    atomic_fetch_add(&mutator->heap->roots.minor_slots, visitor.slots);
}

static void visit_threads(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator))
        roots_visit_locals(mutator, visitor);
    finalizers_visit_due(heap, visitor);
}

void roots_visit_all(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    roots_visit_handles(heap, visitor);
    roots_visit_scanners(heap, visitor);
    visit_threads(heap, visitor);
}

void roots_begin_marking(struct memgc_heap *heap, struct memgc_visitor *shader)
{
    heap->roots.sliced_words = 0;
    heap->roots.unshaded_handles = heap->roots.handles;
    scanners_begin_marking(heap, shader);
    visit_threads(heap, shader);
}

void roots_free(struct heap_roots *roots)
{
    coroutines_free(roots);
    slab_free(&roots->handle_records);
    slab_free(&roots->scanner_records);
    word_table_clear(&roots->scanner_index);
}
