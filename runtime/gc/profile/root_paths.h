/* Finds a path from a root to each recorded object of a heap, for `memgc why`.
 *
 * The search only reads the heap. It keeps its own marks, and moves and frees nothing, so it cannot
 * change what the program sees.
 */
#ifndef RUNTIME_GC_PROFILE_ROOT_PATHS_H
#define RUNTIME_GC_PROFILE_ROOT_PATHS_H

#include "runtime/gc/heap.h"

struct memgc_heap;

enum root_paths_trust {
    ROOTS_TRUSTED,
    /* The program expects no further collection, so its scanners and rooted variables may refer to
     * memory that is gone. */
    ROOTS_UNTRUSTED
};

/* Sends a snapshot to the sink. The world is stopped. */
void root_paths_report(struct memgc_heap *heap, enum root_paths_trust trust);

/* Visits copies of the scanners' references and then of the rooted variables, which may hold any
 * value at all. Returns false if some could not be read. */
bool untrusted_roots_visit(struct memgc_heap *heap, struct memgc_visitor *visitor);

#endif
