/* The sampled blocks that are live, by address. Nothing is kept in or beside a block.
 *
 * All of it reads as empty in the child of a fork, where the tokens are void and a lock's holder
 * may be gone. The kernel sees to that, so it holds before any fork handler has run.
 *
 * Every function keeps errno.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_LIVE_SAMPLES_H
#define RUNTIME_ADAPTERS_MALLOC_LIVE_SAMPLES_H

#include <stdatomic.h>

#include "runtime/sink.h"

enum { BLOCKS_HASHES = 1 << 18 };

/* A bit for each hash of an address, set while some live sample has it. It is as dense as this
 * because every free() reads it: with a byte for each, cache misses were most of our cost. Relaxed
 * loads will do, since whatever hands a block to another thread orders them. */
extern _Atomic uint64_t blocks_filter[] __attribute__((visibility("hidden")));

/* Neighbouring blocks share the filter's cache lines, as they do their own. */
static inline uint32_t blocks_hash(const void *block)
{
    return (uintptr_t)block / 16 % BLOCKS_HASHES;
}

/* The whole cost of freeing a block that was not sampled, bar a few false alarms. */
static inline bool blocks_may_hold(const void *block)
{
    uint32_t hash = blocks_hash(block);
    uint64_t bits = atomic_load_explicit(&blocks_filter[hash / 64], memory_order_relaxed);
    return __builtin_expect(bits >> hash % 64 & 1, 0);
}

/* Called once, before the others. */
void blocks_start(void);

/* Returns a token that the caller must release, or 0. That is the token of an earlier block at this
 * address, whose death was not seen, or `token` itself if there is no memory to keep it. */
sink_token blocks_add(const void *block, sink_token token);

/* Returns 0 if the block was not sampled. */
sink_token blocks_remove(const void *block);

#endif
