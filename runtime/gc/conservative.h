/* Conservative roots: any word of a thread's stack that points at an object, into it or just past
 * it. Such a word may as well be a number, so it is never changed and its object must not move.
 *
 * These run in a pause, and do nothing in a precise heap.
 */
#ifndef RUNTIME_GC_CONSERVATIVE_H
#define RUNTIME_GC_CONSERVATIVE_H

#include "runtime/gc/heap.h"

/* Visits each young object once. */
void conservative_each_young(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                             void *context);

/* Visits the objects of any age, some more than once, each through a temporary slot. */
void conservative_visit(struct memgc_heap *heap, struct memgc_visitor *visitor);
/* The same in a pause that does not collect, in which nothing has called c_stack_hold() for the
 * leader. */
void conservative_visit_from_here(struct memgc_heap *heap, struct memgc_visitor *visitor);

#endif
