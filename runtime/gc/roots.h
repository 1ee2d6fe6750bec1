/* The three kinds of roots, behind one way to visit them. */
#ifndef RUNTIME_GC_ROOTS_H
#define RUNTIME_GC_ROOTS_H

#include "runtime/gc/object.h"
#include "runtime/gc/slab.h"

#include <memgc/roots.h>

struct memgc_heap;
struct mutator;

struct roots {
    struct memgc_handle *handles;
    struct scanner *scanners;
    struct slab handle_records, scanner_records;
};

struct memgc_visitor {
    void (*visit)(struct memgc_visitor *visitor, reference *slot);
    void *context;
    const char *name; /* of the root being visited; NULL for a local variable */
};

void roots_visit_locals(struct mutator *mutator, struct memgc_visitor *visitor);
void roots_visit_handles(struct memgc_heap *heap, struct memgc_visitor *visitor);
void roots_visit_scanners(struct memgc_heap *heap, struct memgc_visitor *visitor);
/* All of those, and the objects that wait for their finalisers. */
void roots_visit_all(struct memgc_heap *heap, struct memgc_visitor *visitor);

void roots_free(struct roots *roots);

#endif
