/* The sampled blocks that are live: their tokens, by address. Nothing is kept in or beside a block,
 * and a sample costs at most 64 bytes.
 *
 * A table reads as empty in the child of a fork, where the tokens are void and a lock's holder may
 * be gone. The kernel sees to that, so it holds before any fork handler has run.
 *
 * Every function may be called from any thread, keeps errno, and never calls malloc().
 */
#ifndef RUNTIME_SOURCE_LIVE_SAMPLES_H
#define RUNTIME_SOURCE_LIVE_SAMPLES_H

#include "base/word_table.h"
#include "runtime/sink.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LIVE_HASHES = 1 << 18, LIVE_MAX_SHARD_BITS = 6 };

/* A key is the address, rotated. Neighbouring blocks then get consecutive keys, which share cache
 * lines, and a conservative collector cannot take a stray copy of a key for a pointer. */
enum { LIVE_KEY_ROTATION = 6 };

/* What the kernel wipes must have its pages to itself. */
#ifdef __x86_64__
enum { LIVE_PAGE_BYTES = 4 << 10 };
#else
enum { LIVE_PAGE_BYTES = 64 << 10 };
#endif

/* The lock also covers the shard's words of the filter, and their counts. */
struct live_shard {
    _Alignas(64) pthread_mutex_t lock;
    struct word_table tokens;
};

struct live_options {
    void (*report_death)(const void *block, sink_token token);
    unsigned shard_bits;              /* more shards: less waiting for locks, and slower sweeps */
    void (*count_own)(int64_t bytes); /* NULL, or told as the table takes and gives back memory */
};

/* A static variable. Zeros are an empty table, with its mutexes unlocked. */
struct live_samples {
    /* A bit for each hash of an address, set while some live sample has it. Every free() reads it,
     * and with a byte for each hash, cache misses would be most of memgc's cost. Relaxed loads will
     * do, since whatever hands a block to another thread orders them. */
    _Alignas(LIVE_PAGE_BYTES) _Atomic uint64_t filter[LIVE_HASHES / 64];
    /* How many live samples have each hash. A count that reaches its maximum stays there. */
    uint8_t counts[LIVE_HASHES];
    struct live_shard shards[1 << LIVE_MAX_SHARD_BITS];

    _Alignas(LIVE_PAGE_BYTES) struct live_options options; /* outlasts a fork */
};

/* Neighbouring blocks share the filter's cache lines, as they do their own. */
static inline uint32_t live_hash(const void *block)
{
    return (uintptr_t)block / 16 % LIVE_HASHES;
}

/* The whole cost of freeing a block that was not sampled, bar a few false alarms. */
static inline bool live_samples_may_hold(const struct live_samples *table, const void *block)
{
    uint32_t hash = live_hash(block);
    uint64_t bits = atomic_load_explicit(&table->filter[hash / 64], memory_order_relaxed);
    return __builtin_expect(bits >> hash % 64 & 1, 0);
}

/* Called once, before any block is added. */
void live_samples_start(struct live_samples *table, struct live_options options);
/* For a child's fork handler, where an emulator may not have wiped the table: empties it. */
void live_samples_after_fork(struct live_samples *table);

/* Does nothing with the token 0. An earlier block at this address is reported dead. So is this one
 * if there is no memory to keep it, since it would otherwise read as a leak. Returns the token if
 * it was kept, or 0. */
sink_token live_samples_add(struct live_samples *table, const void *block, sink_token token);

/* Takes a block out, and returns its token, or 0 if it was not sampled. Do so before its address
 * can be given to another thread. Then add it back if it lives on, or report its death. */
sink_token live_samples_take(struct live_samples *table, const void *block);

/* Does nothing with the token 0. */
static inline void live_samples_report_death(struct live_samples *table, const void *block,
                                             sink_token token)
{
    if (token)
        table->options.report_death(block, token);
}

/* Takes out and reports each block for which `is_dead` holds, or with NULL every block. `is_dead`
 * is called under a lock. */
void live_samples_sweep(struct live_samples *table,
                        bool (*is_dead)(const void *block, const void *context),
                        const void *context);

static inline sink_token live_samples_take_if_held(struct live_samples *table, const void *block)
{
    return live_samples_may_hold(table, block) ? live_samples_take(table, block) : 0;
}

/* Follows the resizing of a block that was taken out: reports its death, or puts it back. */
static inline void live_samples_end_resize(struct live_samples *table, const void *old,
                                           sink_token token, bool old_is_gone)
{
    if (old_is_gone)
        live_samples_report_death(table, old, token);
    else
        live_samples_add(table, old, token);
}

/* The block is about to be freed. */
static inline void live_samples_free(struct live_samples *table, const void *block)
{
    if (live_samples_may_hold(table, block))
        live_samples_report_death(table, block, live_samples_take(table, block));
}

/* From now on no table shrinks, since that takes system calls. */
void live_samples_keep_room(void);

#endif
