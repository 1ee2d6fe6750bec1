#include "runtime/gc/coroutine.h"

#include "runtime/gc/mutator.h"

/* Room for the variables that a small coroutine roots twice, or that lie outside its C stack. */
enum { SPARE_VARIABLES = 256 };

static void scan_suspended(struct memgc_visitor *visitor, void *context)
{
    struct memgc_stack *stack = context;
    if (!atomic_load_explicit(&stack->running, memory_order_relaxed))
        roots_visit_variables(stack->variables, stack->top, visitor);
}

static void unmap(struct memgc_stack *stack)
{
    c_stack_close(&stack->c_stack);
    os_unmap(stack, (size_t)((char *)stack->end - (char *)stack));
}

struct memgc_stack *memgc_stack_new(struct memgc_mutator *mutator, const char *name, void *c_stack,
                                    size_t c_stack_bytes)
{
    if (!c_stack || c_stack_bytes == 0)
        os_fatal("memgc_stack_new() needs the coroutine's C stack");
    /* Open scopes point into the array of variables, so it cannot be reallocated, and gets its full
     * size now. */
    size_t count = min_size(c_stack_bytes / WORD_BYTES + SPARE_VARIABLES, MUTATOR_MAX_LOCALS);
    struct memgc_stack *stack = os_map(sizeof *stack + count * sizeof(void *));
    if (!stack)
        return NULL;
    stack->name = name ? name : "";
    if (mutator_of(mutator)->heap->options.conservative)
        c_stack_bound(&stack->c_stack, c_stack, c_stack_bytes);
    stack->top = stack->variables;
    stack->end = stack->variables + count;
    stack->scanner = scanner_add(mutator_of(mutator)->heap, name, scan_suspended, stack);
    if (!stack->scanner) {
        unmap(stack);
        return NULL;
    }
    scanner_sleep(stack->scanner);
    return stack;
}

static void suspend(struct mutator *self)
{
    struct memgc_stack *stack = self->stack;
    if (!stack)
        return;
    stack->top = self->inline_part.roots_top_;
    self->stack = NULL;
    self->inline_part.roots_top_ = self->locals_top;
    self->inline_part.roots_end_ = self->locals + MUTATOR_MAX_LOCALS;
    scanner_sleep(stack->scanner);
    atomic_store(&stack->running, false);
}

static void resume(struct mutator *self, struct memgc_stack *stack)
{
    if (atomic_load(&stack->running))
        os_fatal("the root stack \"%s\" is running on another thread", stack->name);
    scanner_wake(self, stack->scanner);
    atomic_store(&stack->running, true);
    self->stack = stack;
    self->locals_top = self->inline_part.roots_top_;
    self->inline_part.roots_top_ = stack->top;
    self->inline_part.roots_end_ = stack->end;
}

void memgc_stack_switch(struct memgc_mutator *mutator, struct memgc_stack *stack)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    roots_check_scope(self);
    c_stack_copy(coroutine_c_stack(self));
    suspend(self);
    if (stack)
        resume(self, stack);
}

void memgc_stack_free(struct memgc_mutator *mutator, struct memgc_stack *stack)
{
    if (!stack)
        return;
    if (atomic_load(&stack->running))
        os_fatal("the root stack \"%s\" is freed while it runs", stack->name);
    memgc_scanner_remove(mutator, scan_suspended, stack);
    unmap(stack);
}

void coroutine_abandon(struct mutator *mutator)
{
    if (mutator->stack) {
        mutator->inline_part.roots_top_ = mutator->stack->variables;
        suspend(mutator);
    }
    mutator->inline_part.roots_top_ = mutator->locals;
}

struct c_stack *coroutine_c_stack(struct mutator *mutator)
{
    return mutator->stack ? &mutator->stack->c_stack : &mutator->c_stack;
}

struct coroutine_scan {
    c_stack_scanner *scan;
    void *context;
};

static void scan_c_stack(void *context, void *argument)
{
    const struct memgc_stack *stack = context;
    const struct coroutine_scan *scan = argument;
    if (!atomic_load_explicit(&stack->running, memory_order_relaxed) && stack->c_stack.copy.count)
        c_stack_scan(&stack->c_stack, scan->scan, scan->context);
}

void coroutines_scan(struct heap_roots *roots, bool dormant_too, c_stack_scanner *scan,
                     void *context)
{
    scanners_each_context(roots, scan_suspended, dormant_too, scan_c_stack,
                          &(struct coroutine_scan){scan, context});
}

static void unmap_visited(void *stack, void *argument)
{
    (void)argument;
    unmap(stack);
}

void coroutines_free(struct heap_roots *roots)
{
    scanners_each_context(roots, scan_suspended, true, unmap_visited, NULL);
}
