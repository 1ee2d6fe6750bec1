/* The countdown of an allocator's fast path, in bytes. A thread has one for each source.
 *
 * The budget is a part of the sampler's gap. A call that stays within it is one addition and one
 * branch. Any other takes the slow path:
 *
 *     budget_refund(&budget, size);
 *     ... allocate ...
 *     samples = budget_sample(&budget, &source, rate, words);
 *     budget_refill(&budget, most_words);
 */
#ifndef RUNTIME_SOURCE_BUDGET_H
#define RUNTIME_SOURCE_BUDGET_H

#include "runtime/source/source.h"

/* Zeros send the next call to the slow path. */
struct budget {
    uint64_t bytes;           /* a multiple of 8 */
    struct geometric sampler; /* its gap is what follows the budget */
};

/* Minus the size in whole words. It is 0 for an empty block, and for one too large to round. */
static inline uint64_t budget_debit(size_t size)
{
    return -size & -(uint64_t)8;
}

/* Returns true if the block is not sampled. Otherwise the budget is wrong until it is refunded.
 * Adding the negative debit carries just when the budget covers it. A debit of 0 never carries, so
 * empty and huge blocks take the slow path without a test of their own. */
static inline bool budget_charge(struct budget *budget, size_t size)
{
    return __builtin_expect(
        __builtin_add_overflow(budget->bytes, budget_debit(size), &budget->bytes), 1);
}

static inline void budget_refund(struct budget *budget, size_t size)
{
    budget->bytes -= budget_debit(size);
}

/* Returns how many of a block's words are sampled, and leaves the budget empty. */
static inline uint64_t budget_sample(struct budget *budget, struct source *source, double rate,
                                     uint64_t words)
{
    budget->sampler.gap_words += budget->bytes / 8;
    budget->bytes = 0;
    source_follow(source, &budget->sampler, rate);
    return geometric_take(&budget->sampler, words);
}

/* A thread learns of a new rate only when its budget runs out, so `most_words` bounds the delay. */
static inline void budget_refill(struct budget *budget, uint64_t most_words)
{
    uint64_t words =
        budget->sampler.gap_words < most_words ? budget->sampler.gap_words : most_words;
    budget->sampler.gap_words -= words;
    budget->bytes = words * 8;
}

#endif
