/* Ephemerons: weak references that also hold a value, which is traced only once both the ephemeron
 * and its key are known to live. They are on the lists of weak.h, and never change but to be
 * cleared, so only one on the young list can refer to a young object.
 *
 * Marking traces the value when it meets the ephemeron, if the key is marked by then. When nothing
 * else is left, the others are indexed by key, and from then on the marker looks up each object
 * that it marks. So a chain of ephemerons takes linear time, in whatever order it lies.
 */
#ifndef RUNTIME_GC_EPHEMERON_H
#define RUNTIME_GC_EPHEMERON_H

#include "runtime/gc/heap.h"

struct ephemeron {
    struct memgc_weak weak; /* its target is the key */
    void *value;
    struct ephemeron *next_with_key; /* in the index */
};

/* Its trace function passes the value on, whatever the state of the key. */
extern const struct memgc_traced_type ephemeron_type;

/* NULL for any other object. */
static inline struct ephemeron *ephemeron_of(const void *object)
{
    return memgc_type_of(object) == &ephemeron_type.type ? (struct ephemeron *)object : NULL;
}

/* Whether the object is an ephemeron whose key has not been copied, or marked, so far. */
bool ephemeron_awaits_young_key(const struct memgc_heap *heap, const void *object);
bool ephemeron_awaits_old_key(struct memgc_heap *heap, const void *object);

/* Copies the values whose keys have survived since the last pass. Returns whether another is
 * needed, after what this one copied has been scanned. */
bool ephemerons_copy_values(struct memgc_heap *heap, struct memgc_visitor *copier, unsigned pass);

/* Advances a mark step, and returns whether it is done. */
bool ephemerons_index_some(struct memgc_heap *heap, struct memgc_visitor *shader,
                           struct quota *quota);

/* Visits the values of the marked ephemerons that wait for this key. */
void ephemerons_key_marked(struct memgc_heap *heap, const void *key, struct memgc_visitor *visitor);

#endif
