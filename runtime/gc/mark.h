/* Marking, from a snapshot of the roots at the beginning.
 *
 * It runs only in pauses and with the nursery empty, so it meets neither a young reference nor a
 * running mutator. An object that has been reached and not yet scanned is grey. It is then on some
 * stack, or else it is marked and `major.overflowed` says that a stack could not grow.
 */
#ifndef RUNTIME_GC_MARK_H
#define RUNTIME_GC_MARK_H

#include "runtime/gc/heap.h"

/* Makes an old object grey, if it is not marked. Running mutators may call this. */
void mark_shade(struct memgc_heap *heap, struct word_stack *grey, void *object);

/* A visitor that shades. */
struct memgc_visitor mark_visitor(struct memgc_heap *heap);

/* Moves grey objects to the leader's stack. */
void mark_adopt(struct memgc_heap *heap, struct word_stack *grey);

/* Scans grey objects until that has cost about `budget_words`, and returns the cost. */
size_t mark_some(struct memgc_heap *heap, size_t budget_words);

/* Valid after mark_some(), in the same pause. */
bool mark_is_done(struct memgc_heap *heap);

#endif
