/* Coroutines: (coroutine procedure), (resume coroutine value) and (yield value).
 *
 * Each has a C stack, a root stack for the frames of eval() on it, and a stack of values. That one
 * is scanned with the other machines while the coroutine is active, and traced as a part of the
 * object while it is suspended. A finaliser frees the stacks of one that is dropped half way,
 * unless its own frames refer to it: they are roots.
 */
#include "examples/interpreter/lisp.h"

#include <stdlib.h>
#include <ucontext.h>

enum { C_STACK_BYTES = 8 << 20, TOUCHED_BYTES = 32 << 10, MAX_NESTING = 200 };

enum state { NEW, ACTIVE, SUSPENDED, ENDED, FAILED };

struct coroutine {
    struct machine machine;
    enum state state;
    value procedure;
    void *c_stack;
    struct memgc_stack *roots;
    ucontext_t context, caller_context;
};

static struct coroutine *current;
static value passed; /* across a switch, during which nothing collects */
static unsigned nesting;

static void trace(struct memgc_visitor *visitor, void *object)
{
    struct coroutine *coroutine = object;
    if (coroutine->state == NEW)
        memgc_visit_field(visitor, "procedure", &coroutine->procedure, 1);
    else if (coroutine->state == SUSPENDED)
        memgc_visit_field(visitor, "stack", coroutine->machine.stack, coroutine->machine.top);
}

static const struct memgc_traced_type coroutine_type = {
    {.name = "coroutine", .size = sizeof(struct coroutine), .element = MEMGC_TRACED}, trace};

/* The state says which references are traced, so a change of it goes through the barrier. */
static void set_state(struct coroutine *coroutine, enum state state)
{
    memgc_will_change(mutator, coroutine);
    coroutine->state = state;
}

static void release(struct memgc_mutator *self, void *object, void *context)
{
    (void)context;
    struct coroutine *coroutine = object;
    set_state(coroutine, ENDED);
    memgc_stack_free(self, coroutine->roots);
    free(coroutine->c_stack);
    free(coroutine->machine.stack);
    coroutine->roots = NULL;
    coroutine->c_stack = coroutine->machine.stack = NULL;
    memgc_unpin(self, coroutine);
}

/* Goes back to resume(), which finds the new state there. */
static void leave(enum state state, value result)
{
    struct coroutine *coroutine = current;
    passed = result;
    set_state(coroutine, state);
    machine = coroutine->machine.caller;
    /* A machine with a caller is the first member of a coroutine. */
    current = machine->caller ? (struct coroutine *)machine : NULL;
    memgc_stack_switch(mutator, current ? current->roots : NULL);
    swapcontext(&coroutine->context, &coroutine->caller_context);
}

static void run(void)
{
    if (setjmp(machine->on_error) != 0)
        leave(FAILED, NIL);
    push(current->procedure);
    push(passed);
    push(intern("quote"));
    value quoted = cons(machine->stack[1], NIL);
    quoted = cons(pop(), quoted);
    machine->stack[1] = cons(quoted, NIL);
    cons_top();
    leave(ENDED, eval(pop(), NIL));
}

static void capture(ucontext_t *context)
{
    getcontext(context);
}

/* A context points into itself, so from here on the object must not move. */
static struct coroutine *start(struct coroutine *unpinned)
{
    struct coroutine *coroutine = checked(memgc_pin(mutator, unpinned));
    coroutine->machine.stack = malloc(STACK_SLOTS * sizeof(value));
    coroutine->c_stack = malloc(C_STACK_BYTES);
    if (coroutine->c_stack && coroutine->machine.stack)
        coroutine->roots = memgc_stack_new(mutator, "coroutine", coroutine->c_stack, C_STACK_BYTES);
    if (!coroutine->roots || memgc_external_add(mutator, coroutine, TOUCHED_BYTES) != 0 ||
        memgc_finalizer_add(mutator, coroutine, release, NULL) != 0) {
        release(mutator, coroutine, NULL);
        fail("out of memory", "");
    }
    capture(&coroutine->context);
    coroutine->context.uc_stack = (stack_t){.ss_sp = coroutine->c_stack, .ss_size = C_STACK_BYTES};
    makecontext(&coroutine->context, run, 0);
    return coroutine;
}

value coroutine_new(value *arguments)
{
    if (!has_tag(arguments[0], TAG_PROCEDURE))
        fail("expected a procedure", "");
    struct coroutine *coroutine = checked(memgc_new_aligned(mutator, &coroutine_type.type, 0));
    memgc_will_change(mutator, coroutine);
    coroutine->procedure = arguments[0];
    return box(coroutine, TAG_OBJECT);
}

value coroutine_resume(value *arguments)
{
    struct coroutine *coroutine = as(arguments[0], &coroutine_type.type);
    if (coroutine->state != NEW && coroutine->state != SUSPENDED)
        fail("the coroutine ", coroutine->state == ACTIVE ? "is running" : "has ended");
    if (nesting == MAX_NESTING)
        fail("too deeply nested", "");
    if (coroutine->state == NEW)
        coroutine = start(coroutine);
    set_state(coroutine, ACTIVE);
    passed = arguments[1];
    coroutine->machine.caller = machine;
    machine = &coroutine->machine;
    current = coroutine;

    nesting++;
    memgc_stack_switch(mutator, coroutine->roots);
    swapcontext(&coroutine->caller_context, &coroutine->context);
    nesting--;

    bool failed = coroutine->state == FAILED;
    if (coroutine->state != SUSPENDED &&
        memgc_finalizer_remove(mutator, coroutine, release, NULL) == 0)
        release(mutator, coroutine, NULL);
    if (failed)
        longjmp(machine->on_error, 1);
    return passed;
}

value coroutine_yield(value *arguments)
{
    if (!current)
        fail("yield outside a coroutine", "");
    leave(SUSPENDED, arguments[0]);
    return passed;
}
