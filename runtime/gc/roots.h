/* The three kinds of roots, behind one way to visit them. Rooted variables are in roots.c, handles
 * in handles.c and scanners in scanners.c. */
#ifndef RUNTIME_GC_ROOTS_H
#define RUNTIME_GC_ROOTS_H

#include "base/word_table.h"
#include "runtime/gc/mark_steps.h"
#include "runtime/gc/nursery.h"
#include "runtime/gc/slab.h"

#include <memgc/roots.h>

struct heap_roots {
    struct memgc_handle *handles;
    struct memgc_handle *unshaded_handles; /* the rest of that list, while marking */
    struct slab handle_records;

    struct scanner *scanners;          /* that the next minor collection must call */
    struct scanner *dormant_scanners;  /* asleep since before the last minor collection */
    struct scanner *unshaded_scanners; /* the rest of that list, while marking */
    struct word_table scanner_index;
    struct slab scanner_records;
    uint64_t markings;   /* begun */
    size_t sliced_words; /* of handles and dormant scanners that this marking has read */

    /* What the roots cost the last minor collection, and so may cost the next. */
    atomic_size_t minor_slots;
};

struct memgc_visitor {
    void (*visit)(struct memgc_visitor *visitor, reference *slot);
    void *context;
    const char *name;           /* of the root being visited; NULL for a local variable */
    const char *field;          /* of the slot being visited, if a trace function has named it */
    const struct nursery *only; /* if set, slots that do not point into it are passed over */
    size_t slots;               /* counts those that were looked at */
};

/* Visits a bare address that the library holds, which in some heaps is not a reference. */
void roots_visit_object(const struct memgc_heap *heap, struct memgc_visitor *visitor,
                        void **object);

/* Aborts with a message unless the mutator's top lies in the root stack that it is on. */
void roots_check_scope(const struct mutator *mutator);

/* `first` and `end` bound the addresses of the variables. */
void roots_visit_variables(void **first, void **end, struct memgc_visitor *visitor);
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

/* What the public functions do once they have found the scanner. The caller holds no lock, and no
 * other thread uses this scanner. The first returns NULL if memory is short. */
struct scanner *scanner_add(struct memgc_heap *heap, const char *name, memgc_scanner *scan,
                            void *context);
void scanner_sleep(struct scanner *scanner);
void scanner_wake(struct mutator *self, struct scanner *scanner);
void scanners_each_context(struct heap_roots *roots, memgc_scanner *scan, bool dormant_too,
                           void (*visit)(void *context, void *argument), void *argument);

void roots_free(struct heap_roots *roots);

#endif
