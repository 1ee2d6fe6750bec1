/* The stack of values, which a scanner gives to the collector, and errors, which unwind it. */
#include "examples/interpreter/lisp.h"

#include <err.h>

enum { MAX_DEPTH = 10000 };

static value first_stack[STACK_SLOTS];
static struct machine first_machine = {.stack = first_stack};

struct memgc_mutator *mutator;
struct machine *machine = &first_machine;

void fail(const char *problem, const char *detail)
{
    fflush(stdout);
    warnx("%s%s", problem, detail);
    longjmp(machine->on_error, 1);
}

void *checked(void *object)
{
    if (!object)
        fail("out of memory", "");
    return object;
}

void push(value item)
{
    if (machine->top == STACK_SLOTS)
        fail("stack overflow", "");
    machine->stack[machine->top++] = item;
}

value pop(void)
{
    return machine->stack[--machine->top];
}

void descend(void)
{
    if (++machine->depth > MAX_DEPTH)
        fail("too deeply nested", "");
}

void scan_machines(struct memgc_visitor *visitor, void *context)
{
    (void)context;
    for (const struct machine *active = machine; active; active = active->caller)
        memgc_visit(visitor, active->stack, active->top);
}
