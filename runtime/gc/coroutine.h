/* Root stacks for coroutines.
 *
 * A mutator's inline code pushes on one stack of rooted variables at a time: the thread's own, or
 * that of the coroutine which it runs. Both are visited with the mutator. Every other root stack is
 * visited by a scanner that sleeps.
 */
#ifndef RUNTIME_GC_COROUTINE_H
#define RUNTIME_GC_COROUTINE_H

#include "runtime/gc/roots.h"

struct memgc_stack {
    struct scanner *scanner;
    const char *name;
    char *c_stack;
    size_t c_stack_bytes;
    atomic_bool running; /* whoever sets it owns the rest */
    void **top;          /* unless it is running */
    void **end;
    void *variables[];
};

/* Forgets all that the mutator has rooted, and puts it back on its thread's own stack. */
void coroutine_abandon(struct mutator *mutator);

/* When the heap is freed. */
void coroutines_free(struct roots *roots);

#endif
