/* Types with a trace function, and the barrier for whole objects that they need.
 *
 * A slot of such an object may become plain data, or lie in memory that is freed, so the address of
 * a slot cannot be remembered. The object is, and the next minor collection scans all of it.
 */
#ifndef RUNTIME_GC_TRACED_H
#define RUNTIME_GC_TRACED_H

#include "runtime/gc/roots.h"

struct mutator;

/* Aborts with a message if the type has no function. */
void traced_check_type(const struct memgc_type *type);

/* Calls the trace function. The visitor's `field` is the name of each slot, or NULL. */
void traced_visit(void *object, struct memgc_visitor *visitor);

/* Remembers an old object. Returns false if it was remembered already. */
bool traced_remember(struct mutator *self, void *object);

/* With the heap's lock, leaves the objects that a mutator has remembered to the heap. */
void traced_leave(struct mutator *mutator);

/* In a minor collection, visits the remembered objects and forgets them. */
void traced_take_changed(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                         void *context);

#endif
