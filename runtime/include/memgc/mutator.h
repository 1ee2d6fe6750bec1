/* A mutator is one thread's hold on one heap.
 *
 * A collection waits until every attached thread is at a safepoint: in a function that collects,
 * or in a blocking section. A thread that runs for long without allocating must poll, and one that
 * may wait must say so.
 */
#ifndef MEMGC_MUTATOR_H
#define MEMGC_MUTATOR_H

#include <memgc/api.h>

#include <stddef.h>
#include <stdint.h>

struct memgc_heap;

/* The part that inline functions need. It only grows at its end. */
struct memgc_mutator {
    uintptr_t cursor_;
    uintptr_t limit_; /* any thread may zero it, to send this one to the slow path */
    uintptr_t nursery_;
    size_t nursery_bytes_;
    void **roots_top_;
    void **roots_end_;
    size_t
        watched_bytes_; /* a value this near above nursery_ needs the barrier; all do in marking */
};

/* Attaches the calling thread to a heap.
 * Returns 0, -ENOMEM, or -EEXIST if it is attached already; memgc_error() then says why.
 */
MEMGC_API_ int memgc_attach(struct memgc_heap *heap, struct memgc_mutator **out);

/* Runs the callbacks that are due, and frees the mutator. A thread that ends is detached.
 * Collects: yes.
 */
MEMGC_API_ void memgc_detach(struct memgc_mutator *mutator);

/* Brackets code that may wait. Collections go ahead meanwhile, so the thread must not touch its
 * roots or any object, except the bytes of a pinned one that it keeps alive.
 * Collects: yes.
 */
MEMGC_API_ void memgc_blocking_begin(struct memgc_mutator *mutator);
MEMGC_API_ void memgc_blocking_end(struct memgc_mutator *mutator);

/* Brackets code, such as code that holds a lock, in which this thread must run no finaliser and no
 * profile callback. Brackets nest, and the end of the outermost runs what is due.
 * Collects: no for the first, yes for the second.
 */
MEMGC_API_ void memgc_postpone_begin(struct memgc_mutator *mutator);
MEMGC_API_ void memgc_postpone_end(struct memgc_mutator *mutator);

MEMGC_API_ void memgc_poll_slow_(struct memgc_mutator *mutator);

/* A safepoint. It costs a load and a branch unless something is waiting.
 * Collects: yes.
 */
MEMGC_INLINE_ void memgc_poll(struct memgc_mutator *mutator)
{
    if (!MEMGC_LIKELY_(__atomic_load_n(&mutator->limit_, __ATOMIC_RELAXED)))
        memgc_poll_slow_(mutator);
}

#endif
