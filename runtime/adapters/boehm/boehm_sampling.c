#include "runtime/adapters/boehm/boehm_sampling.h"

#include "runtime/adapters/boehm/real_libgc.h"
#include "runtime/source/traced_blocks.h"

THREAD_LOCAL struct geometric boehm_sampler;
struct live_samples boehm_live;
static struct source source;

void boehm_after_fork(void)
{
    if (!source.sink)
        return;
    live_samples_after_fork(&boehm_live);
    source_restart(&boehm_sampler);
}

void boehm_sampling_start(void)
{
    if (source.sink)
        return;
    source_open(&source, memgc_record_sink());
    adapter_start_samples(&boehm_live, 0);
}

void boehm_sample(void *block, uint64_t words, const char *type, const void *caller)
{
    source_follow(&source, &boehm_sampler, source_rate(&source));
    uint64_t samples = geometric_take(&boehm_sampler, words);
    if (samples == 0)
        return;
    struct sink_block sampled = source_block(ALLOCATOR_BOEHM, words, samples, type, caller);
    sink_token token = traced_token(source.sink->allocate(&sampled));
    if (token) {
        block = libgc.GC_base(block);
        token = boehm_track(block, token);
    }
    source_fire(boehm_sampler.rate, &sampled, words, type, block, token);
}

static void *track_locked(void *argument)
{
    struct word_entry *entry = argument;
    entry->value = live_samples_add(&boehm_live, (const void *)~entry->key, entry->value);
    return NULL;
}

/* The lock keeps a new block out of the table between a collection's marking and its sweep. The
 * address is inverted, so that a copy that stays on the stack cannot keep the block alive. */
sink_token boehm_track(const void *block, sink_token token)
{
    struct word_entry entry = {~(uintptr_t)block, token};
    libgc.GC_call_with_alloc_lock(track_locked, &entry);
    return entry.value;
}

/* A page that held only dead blocks has been given up already, and has no marks to ask about. */
static bool is_dead(const void *block, const void *context)
{
    (void)context;
    return libgc.GC_base(block) != block || !libgc.GC_is_marked(block);
}

void boehm_sweep(void)
{
    live_samples_sweep(&boehm_live, is_dead, NULL);
}
