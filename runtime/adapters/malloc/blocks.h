/* The sampled blocks that are live, by address. Nothing is kept in or beside a block.
 *
 * All of it reads as empty in the child of a fork, where the tokens are void and a lock's holder
 * may be gone. The kernel sees to that, so it holds before any fork handler has run.
 *
 * Every function keeps errno.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_BLOCKS_H
#define RUNTIME_ADAPTERS_MALLOC_BLOCKS_H

#include <stdatomic.h>

#include "runtime/sink.h"

enum { BLOCKS_FILTER_BITS = 18 };

/* For each hash of an address, how many live samples have it. A count that reaches its maximum
 * stays there. Relaxed loads will do: whatever hands a block to another thread orders them. */
extern _Atomic uint8_t blocks_filter[1 << BLOCKS_FILTER_BITS] __attribute__((visibility("hidden")));

/* Neighbouring blocks share the filter's cache lines, as they do their own. */
static inline uint32_t blocks_hash(const void *block)
{
    return (uint32_t)(uintptr_t)block >> 4 & ((1 << BLOCKS_FILTER_BITS) - 1);
}

/* The whole cost of freeing a block that was not sampled, bar a few false alarms. */
static inline bool blocks_may_hold(const void *block)
{
    return __builtin_expect(
        atomic_load_explicit(&blocks_filter[blocks_hash(block)], memory_order_relaxed) != 0, 0);
}

/* Called once, before the others. */
void blocks_start(void);

/* Returns a token that the caller must release, or 0. That is the token of an earlier block at this
 * address, whose death was not seen, or `token` itself if there is no memory to keep it. */
sink_token blocks_add(const void *block, sink_token token);

/* Returns 0 if the block was not sampled. */
sink_token blocks_remove(const void *block);

#endif
