/* Decides which blocks are sampled, and reports those to the sink and the `sample` probe.
 *
 * Each thread counts down the bytes to its next sample. An entry point that stays within that
 * budget jumps straight to the real function. Any other takes the slow path:
 *
 *     sampling_begin();
 *     return sampling_end(next.function(...), size, CALLER);
 *
 * Nothing is held between the two, so the real function may throw. It may also call another of our
 * entry points, which then accounts for the block, and sampling_end() does not do so again.
 *
 * Every function keeps errno.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_SAMPLING_H
#define RUNTIME_ADAPTERS_MALLOC_SAMPLING_H

#include "runtime/adapters/malloc/next.h"
#include "runtime/producer/adapter.h"
#include "runtime/source/live_samples.h"

#define CALLER __builtin_return_address(0)

struct sampling_thread {
    /* A multiple of 8. It starts at 0, so a thread's first call takes the slow path. */
    uint64_t budget_bytes;
    /* The latest that sampling_end() has seen, inverted, or a leak checker would find it here. */
    uintptr_t last_block;
};

extern HIDDEN THREAD_LOCAL struct sampling_thread sampling_thread;
extern HIDDEN struct live_samples malloc_live;

/* Called once, from a constructor. `is_excluded` is asked about the return address of each sampled
 * call, and says whether another adapter accounts for that memory. */
void sampling_start(bool (*is_excluded)(const void *caller));

/* Whether a recorder or a tracer wants samples. */
bool sampling_is_wanted(void);
/* Asks the allocator for its figures now. The thread must not be inside it. */
void sampling_report_usage(void);
/* For when frees will no longer be seen. */
void sampling_forget_all(void);

/* Minus the size in whole words. It is 0 for an empty block, and for one too large to round. */
static inline uint64_t sampling_debit(size_t size)
{
    return -size & -(uint64_t)8;
}

/* Returns true if the block is not sampled. Otherwise the budget is wrong until it is refunded.
 * Adding the negative debit carries just when the budget covers it. A debit of 0 never carries, so
 * empty and huge blocks take the slow path without a test of their own. */
static inline bool sampling_charge(size_t size)
{
    uint64_t *budget = &sampling_thread.budget_bytes;
    return __builtin_expect(__builtin_add_overflow(*budget, sampling_debit(size), budget), 1);
}

static inline void sampling_refund(size_t size)
{
    sampling_thread.budget_bytes -= sampling_debit(size);
}

__attribute__((always_inline)) static inline void sampling_begin(void)
{
    KEEP_FRAME_POINTER();
    next_ensure();
    sampling_thread.last_block = 0;
}

static inline bool sampling_has_seen(const void *block)
{
    return sampling_thread.last_block == ~(uintptr_t)block;
}

/* For an allocator that is built on this one: whether the thread has allocated since a mark. */
static inline uint64_t sampling_mark(void)
{
    sampling_thread.last_block = 0;
    return sampling_thread.budget_bytes;
}

static inline bool sampling_has_passed(uint64_t mark)
{
    return sampling_thread.budget_bytes != mark || sampling_thread.last_block != 0;
}

/* Returns `block`, which is NULL if the allocation failed. */
void *sampling_end(void *block, size_t size, const void *caller);

#endif
