/* Decides which blocks are sampled, and reports those to the sink and the `sample` probe.
 *
 * Each thread counts down the bytes to its next sample. An entry point that stays within that
 * budget jumps straight to the real function. Any other takes the slow path:
 *
 *     sampling_begin();
 *     return sampling_end(real_allocator.function(...), size, CALLER);
 *
 * Nothing is held between the two, so the real function may throw. It may also call another of our
 * entry points, which then accounts for the block, and sampling_end() does not do so again.
 *
 * Every function keeps errno.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_SAMPLING_H
#define RUNTIME_ADAPTERS_MALLOC_SAMPLING_H

#include "runtime/adapters/malloc/real_allocator.h"

extern HIDDEN struct live_samples malloc_live;

static inline bool sampling_charge(size_t size)
{
    return budget_charge(&malloc_thread.budget, size);
}

static inline void sampling_refund(size_t size)
{
    budget_refund(&malloc_thread.budget, size);
}

__attribute__((always_inline)) static inline void sampling_begin(void)
{
    KEEP_FRAME_POINTER();
    real_allocator_ensure();
    malloc_thread.last_block = 0;
}

static inline bool sampling_has_seen(const void *block)
{
    return malloc_thread.last_block == ~(uintptr_t)block;
}

/* Returns `block`, which is NULL if the allocation failed. */
void *sampling_end(void *block, size_t size, const void *caller);

/* For the entry points that have no fast path. They charge for a block once they have it, unless
 * the budget shows that the real function has come back through a fast path. An allocator's
 * `operator new` may or may not go through its malloc(), even from one call to the next. */
struct allocator_call {
    const void *caller;
    uint64_t budget_bytes;
};

__attribute__((always_inline)) static inline struct allocator_call call_begin(const void *caller)
{
    sampling_begin();
    return (struct allocator_call){caller, malloc_thread.budget.bytes};
}

/* Returns `block`, which is NULL if the allocation failed. */
static inline void *call_finish(struct allocator_call call, void *block, size_t size)
{
    if (!block || malloc_thread.budget.bytes != call.budget_bytes || sampling_has_seen(block) ||
        sampling_charge(size))
        return block;
    sampling_refund(size);
    return sampling_end(block, size, call.caller);
}

#endif
