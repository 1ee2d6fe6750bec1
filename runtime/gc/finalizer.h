/* Finalisers. An object that is found dead is revived, and stays a root until its finaliser has
 * returned. That is run by the leader of the pause, or of a later one if that thread ends first.
 */
#ifndef RUNTIME_GC_FINALIZER_H
#define RUNTIME_GC_FINALIZER_H

#include "runtime/gc/roots.h"

struct finalizers {
    struct finalizer *young, *old;
    struct finalizer *orphans; /* due, but their thread has gone */
    struct slab records;
};

struct finalizer_thread {
    struct finalizer *due;
    struct finalizer *running;
};

/* When all else that is reachable has been found: makes the finalisers of dead objects due, and has
 * `reviver` visit those objects. */
void finalizers_revive_young(struct mutator *leader, struct memgc_visitor *reviver);
void finalizers_revive_old(struct mutator *leader, struct memgc_visitor *reviver);

void finalizers_visit_due(struct memgc_heap *heap, struct memgc_visitor *visitor);
void finalizers_run_next(struct mutator *self);

/* With the heap's lock. */
void finalizers_leave(struct mutator *mutator);
void finalizers_adopt_orphans(struct mutator *leader);

#endif
