/* Root stacks for coroutines.
 *
 * A mutator's inline code pushes on one stack of rooted variables at a time: the thread's own, or
 * that of the coroutine which it runs. Both are visited with the mutator. Every other root stack is
 * visited by a scanner that sleeps.
 */
#ifndef RUNTIME_GC_COROUTINE_H
#define RUNTIME_GC_COROUTINE_H

#include "runtime/gc/c_stack.h"
#include "runtime/gc/roots.h"

struct memgc_stack {
    struct scanner *scanner;
    const char *name;
    struct c_stack c_stack;
    atomic_bool running; /* whoever sets it owns the rest */
    void **top;          /* unless it is running */
    void **end;
    void *variables[];
};

/* Forgets all that the mutator has rooted, and puts it back on its thread's own stack. */
void coroutine_abandon(struct mutator *mutator);

/* The C stack that the mutator's thread runs on. */
struct c_stack *coroutine_c_stack(struct mutator *mutator);

/* Scans the C stacks of the suspended coroutines. Those whose scanners are dormant point at nothing
 * young. */
void coroutines_scan(struct heap_roots *roots, bool dormant_too, c_stack_scanner *scan,
                     void *context);

/* When the heap is freed. */
void coroutines_free(struct heap_roots *roots);

#endif
