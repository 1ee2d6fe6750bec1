/* All that the collector tells its profilers. The folder profile/ implements it.
 *
 * The collector knows no more of them than four members of a mutator, which they set: `gap_words`,
 * `poll_words`, `callback_due` and `in_callback`. For the profilers' own state, it allocates zeroed
 * bytes after each heap and each mutator.
 */
#ifndef RUNTIME_GC_OBSERVER_H
#define RUNTIME_GC_OBSERVER_H

#include "runtime/sink.h"

#include <memgc/profile.h>

struct mutator;

extern const size_t observer_heap_bytes, observer_thread_bytes;

struct sampled_object {
    void *object;
    size_t words; /* that can be sampled, which includes the header if there is one */
    enum memgc_source source;
    const void *caller;
};

void observer_heap_created(struct memgc_heap *heap);
/* The heap is still whole, and no other thread is attached. */
void observer_heap_closing(struct memgc_heap *heap);
void observer_heap_freed(struct memgc_heap *heap);

/* Zeroed room for a mutator, always of one size; NULL if there is none. */
struct mutator *observer_map_mutator(size_t bytes);
void observer_unmap_mutator(struct mutator *mutator, size_t bytes);

/* Also in the child of a fork, which must not sample the same words as its parent. */
void observer_thread_started(struct mutator *self);
/* With the heap's lock. It may be called twice. */
void observer_thread_ended(struct mutator *mutator);

/* For an allocation of more than `gap_words`. */
void observer_sample(struct mutator *self, const struct sampled_object *sampled);
/* At each safepoint. It may stop the world. */
void observer_poll(struct mutator *self);
/* At a safepoint, while `callback_due`. */
void observer_run_callback(struct mutator *self);

/* Brackets a thread's work in a pause. */
void observer_collecting(bool inside);
void observer_pause_began(struct mutator *leader);
void observer_pause_ended(struct memgc_heap *heap, const struct sink_pause *pause);

#endif
