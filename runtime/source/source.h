/* What every source of samples does: it chooses a rate, counts down, and reports a block.
 *
 * Each thread has a `struct geometric` of its own for each source. All zeros is a countdown that
 * has run out, so a new thread's first block takes the slow path:
 *
 *     if (source_skip(&sampler, words))
 *         return;
 *     source_follow(&source, &sampler, source_rate(&source));
 *     block.samples = geometric_take(&sampler, words);
 *     if (block.samples > 0)
 *         ... tell the sink, keep the block's token, and call source_fire() ...
 *
 * The probes are those of the including file's SDT_PROVIDER. Nothing here allocates or changes
 * errno.
 */
#ifndef RUNTIME_SOURCE_SOURCE_H
#define RUNTIME_SOURCE_SOURCE_H

#include "base/geometric.h"
#include "runtime/sink.h"
#include "sdt/probes.h"

#include <stdatomic.h>

struct source {
    const struct sink *sink; /* NULL if the process has none */
    double probe_rate;
    _Atomic uint64_t next_seed; /* 0 until source_reseed() */
};

/* Reads the environment. */
static inline void source_open(struct source *source, const struct sink *sink)
{
    source->sink = sink;
    source->probe_rate = geometric_probe_rate();
}

/* Drawing a seed reads the environment, which is inconsistent while setenv() allocates. A source
 * that may run then calls this at start-up and in the child of a fork, to draw its seeds ahead. */
static inline void source_reseed(struct source *source)
{
    source->next_seed = geometric_seed();
}

static inline uint64_t source_seed(struct source *source)
{
    const uint64_t stride = UINT64_C(0xd1342543de82ef95); /* any large odd number would do */
    return source->next_seed ? atomic_fetch_add(&source->next_seed, stride) : geometric_seed();
}

/* 0 while nothing records. */
static inline double source_recorded_rate(const struct source *source)
{
    return source->sink ? source->sink->rate() : 0;
}

/* The sink's rate, else the probe's. The countdown goes on, so a tracer can attach at any time. */
static inline double source_rate(const struct source *source)
{
    double rate = source_recorded_rate(source);
    return rate > 0 ? rate : source->probe_rate;
}

static inline bool source_is_traced(void)
{
    return probe_sample_enabled() || probe_sample_death_enabled();
}

/* As source_rate(), but 0 if no tracer is attached: for a source that asks now and then. */
static inline double source_wanted_rate(const struct source *source)
{
    return source_is_traced() ? source_rate(source) : source_recorded_rate(source);
}

/* Starts the countdown again if the rate has changed, and says whether it has. */
static inline bool source_follow(struct source *source, struct geometric *sampler, double rate)
{
    if (sampler->rate == rate)
        return false;
    geometric_start(sampler, rate, rate > 0 ? source_seed(source) : 0);
    return true;
}

/* Has the next block take the slow path, with a new seed. The child of a fork needs this, or it
 * would sample the same words as its parent. */
static inline void source_restart(struct geometric *sampler)
{
    *sampler = (struct geometric){0};
}

/* The fast path. Returns false, and counts nothing, if the countdown would end in this block. */
static inline bool source_skip(struct geometric *sampler, uint64_t words)
{
    if (__builtin_expect(words > sampler->gap_words, 0))
        return false;
    sampler->gap_words -= words;
    return true;
}

/* An empty block counts as a word, so that it too can be sampled. */
static inline uint64_t source_words(size_t bytes)
{
    return bytes > 0 ? (bytes - 1) / 8 + 1 : 1;
}

/* A block that no collector moves, for the sink. */
static inline struct sink_block source_block(enum allocator allocator, uint64_t words,
                                             uint64_t samples, const char *type, const void *caller)
{
    return (struct sink_block){
        sizeof(struct sink_block), words, samples, SINK_EXTERNAL, type, caller, allocator};
}

/* Fires the probes of a sampled block. `heap_words` include the header, which the block's words do
 * not. `address` is NULL if the block may move, and `id` is 0 if its death will go unseen. */
static inline void source_fire(double rate, const struct sink_block *block, uint64_t heap_words,
                               const char *type, const void *address, uint64_t id)
{
    if (!source_is_traced())
        return;
    uint64_t period_words = (uint64_t)(1 / rate + 0.5);
    uintptr_t caller = (uintptr_t)block->caller;
    probe_sample(heap_words, block->samples, type, period_words, caller, (uintptr_t)address);
    if (id != 0 && probe_sample_death_enabled())
        probe_sample_birth(id, block->samples, type, period_words, caller);
}

#endif
