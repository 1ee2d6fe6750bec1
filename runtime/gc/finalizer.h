/* Finalisers. An object that is found dead is revived, and stays a root until its finaliser has
 * returned. The leader of the pause runs the finaliser, unless it is inside a callback or has
 * postponed them. Then any thread may, so that no thread can make such objects faster than they are
 * finalised.
 */
#ifndef RUNTIME_GC_FINALIZER_H
#define RUNTIME_GC_FINALIZER_H

#include "runtime/gc/roots.h"

#include <stdatomic.h>

struct finalizers {
    struct finalizer *young, *old;
    struct finalizer **cursor;   /* into `old`, while the dead are chosen */
    struct finalizer *chosen;    /* dead, and not yet revived */
    struct finalizer *unclaimed; /* due, for any thread to run */
    atomic_bool has_unclaimed;
    struct slab records;

    /* From an object to its finalisers that have not begun. The first cancellation builds it, so a
     * program that never cancels pays nothing. It is dropped after a compaction or if memory is
     * short, and built again when it is next needed. */
    struct word_table index;
    bool indexed;
};

struct finalizer_thread {
    struct finalizer *due; /* changed with the heap's lock, so that others may index it */
    struct finalizer *running;
};

/* When all else that is reachable has been found: makes the finalisers of dead objects due, and has
 * `reviver` visit those objects. */
void finalizers_revive_young(struct mutator *leader, struct memgc_visitor *reviver);

/* The same for old objects, as two mark steps. Each returns whether its step is done. */
bool finalizers_choose_some(struct memgc_heap *heap, struct quota *quota);
bool finalizers_revive_some(struct mutator *leader, struct memgc_visitor *reviver,
                            struct quota *quota);

void finalizers_visit_due(struct memgc_heap *heap, struct memgc_visitor *visitor);
/* Lets a collection that has moved old objects update the finalisers that are not due. */
void finalizers_visit_waiting(struct memgc_heap *heap, struct memgc_visitor *visitor);
/* Whether this thread has one to run, unless its callbacks are held back. */
bool finalizers_are_due(const struct mutator *self);
void finalizers_run_next(struct mutator *self);

/* With the heap's lock: leaves an ending mutator's due finalisers to the other threads. */
void finalizers_leave(struct mutator *mutator);

void finalizers_free(struct finalizers *all);

#endif
