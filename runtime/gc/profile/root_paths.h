/* Finds a path from a root to each recorded block of a heap, for `memgc why`.
 *
 * The search only reads the heap. It keeps its own marks, and moves and frees nothing, so it cannot
 * change what the program sees.
 */
#ifndef RUNTIME_GC_PROFILE_ROOT_PATHS_H
#define RUNTIME_GC_PROFILE_ROOT_PATHS_H

struct memgc_heap;

enum paths_trust {
    PATHS_TRUST_ROOTS,
    /* The program expects no further collection, so its scanners and rooted variables may refer to
     * memory that is gone. */
    PATHS_DISTRUST_ROOTS
};

/* Sends a snapshot to the sink. The world is stopped. */
void paths_report(struct memgc_heap *heap, enum paths_trust trust);

#endif
