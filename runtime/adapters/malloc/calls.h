/* For the entry points that have no fast path. They charge for a block once they have it, unless
 * the budget shows that the real function has come back through a fast path. An allocator's
 * `operator new` may or may not go through its malloc(), even from one call to the next.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_CALLS_H
#define RUNTIME_ADAPTERS_MALLOC_CALLS_H

#include "runtime/adapters/malloc/sampling.h"

struct call {
    const void *caller;
    uint64_t budget_bytes;
};

__attribute__((always_inline)) static inline struct call call_begin(const void *caller)
{
    sampling_begin();
    return (struct call){caller, sampling_thread.budget_bytes};
}

/* Returns `block`, which is NULL if the allocation failed. */
static inline void *call_finish(struct call call, void *block, size_t size)
{
    if (!block || sampling_thread.budget_bytes != call.budget_bytes || sampling_has_seen(block) ||
        sampling_charge(size))
        return block;
    sampling_refund(size);
    return sampling_end(block, size, call.caller);
}

#endif
