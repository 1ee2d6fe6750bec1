/* Residents: objects that a conservative stack held in place while a minor collection emptied the
 * nursery around them.
 *
 * A resident is old in every way but its address. The nursery of such a heap is laid out as a row
 * of segments, so a resident has a live bit and a mark bit, and the live bit tells it from a young
 * object. New objects go in the gaps between residents.
 *
 * The inline barrier passes over every slot in the nursery. So each minor collection scans all the
 * residents, and while a major collection marks, the barrier is told that there is no nursery. When
 * residents are many, their segments join the old space and the nursery is mapped anew.
 */
#ifndef RUNTIME_GC_RESIDENTS_H
#define RUNTIME_GC_RESIDENTS_H

#include "runtime/gc/heap.h"

/* Begins a minor collection: makes a resident of each young object that a stack may refer to.
 * Returns their words. */
size_t residents_admit(struct memgc_heap *heap);

void residents_each(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                    void *context);

/* The first stretch of words in [from, end) that holds no resident. It is empty if there is none.
 * The range lies in one chunk, and does not begin inside a resident. */
struct gap {
    word *start, *end;
};
struct gap residents_next_gap(const struct memgc_heap *heap, word *from, word *end);

/* Forgets the dead ones, as soon as the marks have become the live bits. */
void residents_sweep(struct memgc_heap *heap);

/* With the nursery empty: moves it away from the residents, if they crowd it and there is room. */
void residents_leave_behind(struct memgc_heap *heap);

#endif
