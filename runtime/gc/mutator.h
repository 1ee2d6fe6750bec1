/* A mutator's life, and its one limit word.
 *
 * Everything that should take a thread off the inline paths does so by lowering its limit: a pause,
 * callbacks that are due, the next sample, a tracer on the allocation probe. So the inline paths
 * test nothing else. A slow path begins with mutator_safepoint() and ends with mutator_set_limit().
 */
#ifndef RUNTIME_GC_MUTATOR_H
#define RUNTIME_GC_MUTATOR_H

#include "runtime/gc/heap.h"

/* Longer than any chunk. */
enum { MUTATOR_MAX_POLL_WORDS = 1 << 30 };

/* These go through all mutators, the dormant ones included. */
static inline struct mutator *mutator_first(const struct memgc_heap *heap)
{
    return heap->mutators ? heap->mutators : heap->dormant_mutators;
}

static inline struct mutator *mutator_after(const struct mutator *mutator)
{
    return mutator->next || mutator->dormant ? mutator->next : mutator->heap->dormant_mutators;
}

/* Ends a collection. The mutators that will not run at once become dormant, and cost pauses nothing
 * until they are activated. That needs the heap's lock, and a thread that counts as running. */
void mutators_after_collection(struct memgc_heap *heap);
void mutator_activate(struct mutator *mutator);

/* Sends the mutator to the slow path soon. Threads: any that holds the heap's lock, and its own. */
void mutator_interrupt(struct mutator *mutator);

/* Counts what the inline path has allocated. */
void mutator_count_allocated(struct mutator *mutator);

/* Counts what a slow path has allocated toward the next sample. Call mutator_count_allocated()
 * first. */
static inline void mutator_count_down(struct mutator *self, struct sampled_object allocation)
{
    if (allocation.words <= self->gap_words)
        self->gap_words -= allocation.words;
    else
        observer_sample(self, &allocation);
}

/* Aborts with a message unless the calling thread may use this mutator now. */
void mutator_check(const struct mutator *self);

/* Parks, collects and runs callbacks, as far as each is wanted. */
void mutator_safepoint(struct mutator *self);

bool mutator_has_callbacks(const struct mutator *self);
void mutator_run_callbacks(struct mutator *self);

/* Roots a value for the library's own use, last in and first out. A variable on the C stack would
 * not do, because a callback may end the thread. */
void mutator_hold(struct mutator *self, void *value);
void *mutator_unhold(struct mutator *self);

/* Sets the limit as high as it may be. */
void mutator_set_limit(struct mutator *self);

/* Leaves what the mutator holds to the heap, and frees it. The caller keeps the count of running
 * threads right, and no pause is in progress but its own. */
void mutator_remove(struct mutator *mutator);

/* The destructor of the heap's thread key. */
void mutator_thread_ended(void *mutator);

enum placement { PLACE_ANYWHERE, PLACE_PINNED, PLACE_ALIGNED };

/* The slow path of every allocation. `caller` is the return address into the program. */
void *allocate(struct mutator *self, const struct memgc_type *type, size_t length,
               enum placement placement, const void *caller);

/* Tells the inline barrier which values to pass on, in the present phase of the collector. */
void barrier_set_filter(struct mutator *mutator);

/* While marking, shades what a slot refers to before the program overwrites it. */
void barrier_shade(reference *slot, void *mutator);

/* Asks for a minor collection if a mutator's remembered `entries` have become many. */
void barrier_count_remembered(struct mutator *self, size_t entries);

/* Lets the program fill in a new object's fields by assignment although the object is old. */
void barrier_remember_fields(struct mutator *self, void *object);

#endif
