/* In-place promotion. A young object that a conservative stack points to must not move, so a minor
 * collection makes it old where it is, and empties the nursery around it.
 *
 * Such an in-place object is old in every way but its address. The nursery of such a heap is laid
 * out as a row of segments, so the object has a live bit and a mark bit, and the live bit tells it
 * from a young object. New objects go in the gaps between in-place objects.
 *
 * The inline barrier passes over every slot in the nursery. So each minor collection scans all
 * in-place objects, and while a major collection marks, the barrier is told that there is no
 * nursery. When such objects are many, their segments join the old space and the nursery is
 * mapped anew.
 */
#ifndef RUNTIME_GC_IN_PLACE_PROMOTION_H
#define RUNTIME_GC_IN_PLACE_PROMOTION_H

#include "runtime/gc/heap.h"

/* Begins a minor collection: promotes in place each young object that a stack may refer to. Returns
 * their words. */
size_t in_place_promote(struct memgc_heap *heap);

void in_place_each(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                   void *context);

/* The first stretch of words in [from, end) that holds no in-place object. It is empty if there is
 * none. The range lies in one chunk, and does not begin inside such an object. */
struct gap {
    word *start, *end;
};
struct gap in_place_next_gap(const struct memgc_heap *heap, word *from, word *end);

/* Forgets the dead ones, as soon as the marks have become the live bits. */
void in_place_sweep(struct memgc_heap *heap);

/* With the nursery empty: if in-place objects fill too much of it and the heap's limit allows,
 * gives its segments to the old space and maps a new nursery. */
void in_place_replace_nursery(struct memgc_heap *heap);

#endif
