/* The three kinds of roots, behind one way to visit them. Rooted variables are in roots.c, handles
 * in handles.c and scanners in scanners.c. */
#ifndef RUNTIME_GC_ROOTS_H
#define RUNTIME_GC_ROOTS_H

#include "base/word_table.h"
#include "runtime/gc/chores.h"
#include "runtime/gc/nursery.h"
#include "runtime/gc/slab.h"

#include <memgc/roots.h>

struct roots {
    struct memgc_handle *handles;
    struct memgc_handle *unshaded_handles; /* the rest of that list, while marking */
    struct slab handle_records;

    struct scanner *scanners;          /* that the next minor collection must call */
    struct scanner *resting_scanners;  /* asleep since before the last minor collection */
    struct scanner *unshaded_scanners; /* the rest of that list, while marking */
    struct word_table scanner_index;
    struct slab scanner_records;
    uint64_t markings;   /* begun */
    size_t sliced_words; /* of handles and resting scanners that this marking has read */

    /* What the roots cost the last minor collection, and so may cost the next. */
    atomic_size_t minor_slots;
};

struct memgc_visitor {
    void (*visit)(struct memgc_visitor *visitor, reference *slot);
    void *context;
    const char *name;           /* of the root being visited; NULL for a local variable */
    const struct nursery *only; /* if set, slots that do not point into it are passed over */
    size_t slots;               /* counts those that were looked at */
};

void roots_visit_locals(struct mutator *mutator, struct memgc_visitor *visitor);
void roots_visit_handles(struct memgc_heap *heap, struct memgc_visitor *visitor);
void roots_visit_scanners(struct memgc_heap *heap, struct memgc_visitor *visitor);
/* All of those, and the objects that wait for their finalisers. */
void roots_visit_all(struct memgc_heap *heap, struct memgc_visitor *visitor);

/* For a minor collection: these visit the young references only, and add to `minor_slots`. */
void roots_update_locals(struct mutator *mutator, struct memgc_visitor visitor);
void roots_update_scanners(struct memgc_heap *heap, struct memgc_visitor visitor);

/* Visits the roots that the program can change unnoticed. The others are left to the next two,
 * which return whether they are done. */
void roots_begin_marking(struct memgc_heap *heap, struct memgc_visitor *shader);
bool handles_shade_some(struct memgc_heap *heap, struct memgc_visitor *shader, struct quota *quota);
bool scanners_shade_some(struct memgc_heap *heap, struct memgc_visitor *shader,
                         struct quota *quota);
void scanners_begin_marking(struct memgc_heap *heap, struct memgc_visitor *shader);

void roots_free(struct roots *roots);

#endif
