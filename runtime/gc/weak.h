/* Weak references. Each is on one of two lists, linked through a word that is not traced.
 *
 * A collection deals with them in two steps. Targets are updated before finalisers revive anything,
 * and dead references are dropped afterwards, since a revived object may hold one.
 */
#ifndef RUNTIME_GC_WEAK_H
#define RUNTIME_GC_WEAK_H

struct memgc_heap;

struct weaks {
    struct memgc_weak *young; /* made since the last minor collection */
    struct memgc_weak *old;
};

void weaks_update_young(struct memgc_heap *heap);
void weaks_drop_young(struct memgc_heap *heap);
void weaks_update_old(struct memgc_heap *heap);
void weaks_drop_old(struct memgc_heap *heap);

#endif
