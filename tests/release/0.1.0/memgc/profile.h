/* A statistical profiler of one heap, with the semantics of OCaml's Gc.Memprof.
 *
 * Each allocated word, headers included, is sampled independently. A block with a sampled word is
 * tracked, weakly, and its callbacks come one at a time, in one of these orders:
 *
 *     alloc_minor, dealloc_minor
 *     alloc_minor, promote, dealloc_major
 *     alloc_major, dealloc_major
 *
 * An allocation callback runs on the allocating thread, and the others on the thread that caused
 * the collection, so callbacks for different blocks run in parallel. A callback holds no lock. It
 * may allocate, collect, block, call the functions below or end its thread, but must not leave by
 * longjmp. While it runs, its thread is not sampled and runs no other callback.
 *
 * A profile is independent of `memgc record` and of the `sample` probe.
 */
#ifndef MEMGC_PROFILE_H
#define MEMGC_PROFILE_H

#include <memgc/mutator.h>
#include <memgc/type.h>

#include <stdbool.h>

enum memgc_source {
    MEMGC_SOURCE_HEAP,
    MEMGC_SOURCE_EXTERNAL /* memory declared with memgc_external_add(), which has no header */
};

/* Valid during the callback. */
struct memgc_allocation {
    uint64_t samples;
    size_t words; /* as requested, without the header */
    enum memgc_source source;
    const struct memgc_type *type;
    const uintptr_t *frames; /* return addresses, innermost first */
    size_t frame_count;
};

/* *data starts as NULL, and belongs to the caller: any value will do. A callback that returns
 * false ends the tracking of its block, as does a missing allocation or promotion callback. */
struct memgc_tracker {
    size_t size; /* sizeof(struct memgc_tracker) */
    double rate; /* samples per word, in [0, 1] */
    size_t max_frames;
    void *context;
    bool (*alloc_minor)(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                        void **data, void *context);
    bool (*alloc_major)(struct memgc_mutator *mutator, const struct memgc_allocation *allocation,
                        void **data, void *context);
    bool (*promote)(struct memgc_mutator *mutator, void **data, void *context);
    void (*dealloc_minor)(struct memgc_mutator *mutator, void *data, void *context);
    void (*dealloc_major)(struct memgc_mutator *mutator, void *data, void *context);
};

/* Valid until its heap is destroyed. */
struct memgc_profile;

/* Starts sampling in every thread of the heap, present and future. `tracker` is copied, and `out`
 * may be NULL.
 * Returns 0, -EINVAL, -ENOMEM, or -EBUSY if a profile is sampling already.
 * Collects: yes.
 */
MEMGC_API_ int memgc_profile_start(struct memgc_mutator *mutator,
                                   const struct memgc_tracker *tracker, struct memgc_profile **out);

/* Ends sampling in every thread. The blocks that are tracked still get their callbacks.
 * Returns 0, or -ESRCH if no profile is sampling.
 * Collects: yes.
 */
MEMGC_API_ int memgc_profile_stop(struct memgc_mutator *mutator);

/* Forgets a stopped profile's blocks. None of its callbacks begins after this returns.
 * Returns 0, -EBUSY if it is still sampling, or -EINVAL if it was discarded before.
 * Collects: yes.
 */
MEMGC_API_ int memgc_profile_discard(struct memgc_mutator *mutator, struct memgc_profile *profile);

#endif
