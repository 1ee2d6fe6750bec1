/* Weak references. Each is on one list at most, linked through a word that is not traced.
 *
 * A collection deals with them in two steps. Targets are updated before finalisers revive anything,
 * and dead references are dropped afterwards, since a revived object may hold one.
 */
#ifndef RUNTIME_GC_WEAK_H
#define RUNTIME_GC_WEAK_H

#include "runtime/gc/chores.h"

struct weaks {
    struct memgc_weak *young; /* made since the last minor collection */
    struct memgc_weak *old;
    struct memgc_weak **cursor;  /* into `old`, while targets are cleared */
    struct memgc_weak *unmarked; /* with a live target; dead, unless a finaliser revives it */
};

void weaks_update_young(struct memgc_heap *heap);
void weaks_drop_young(struct memgc_heap *heap);

/* Steps of chores; each returns whether its chore is done. */
bool weaks_clear_some(struct memgc_heap *heap, struct quota *quota);
bool weaks_drop_some(struct memgc_heap *heap, struct quota *quota);

#endif
