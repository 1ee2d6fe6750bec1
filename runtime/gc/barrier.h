/* The write barrier, for slots outside the nursery. It never collects, and never fails.
 *
 * It keeps two invariants. Every such slot that holds a young reference is in a remembered set;
 * duplicates are harmless. And while a major collection marks, no path that existed when it began
 * is cut before the object at its end is marked.
 */
#ifndef RUNTIME_GC_BARRIER_H
#define RUNTIME_GC_BARRIER_H

#include "runtime/gc/heap.h"

/* Lets the program fill in a new object's fields by assignment although the object is old. */
void barrier_remember_fields(struct mutator *self, void *object);

#endif
