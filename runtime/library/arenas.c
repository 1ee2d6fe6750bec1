/* Samples the blocks of a program's own allocators, for the sink alone: they fire no probe.
 *
 * The allocator may be the program's malloc(), so calls from inside the producer are ignored.
 */
#include <memgc/record.h>

#include "base/address_range.h"
#include "runtime/host/host.h"
#include "runtime/producer/producer.h"
#include "runtime/source/live_samples.h"
#include "runtime/source/source.h"

static struct source source;
static struct live_samples live;
static THREAD_LOCAL struct geometric sampler;
static pthread_once_t table_started = PTHREAD_ONCE_INIT;

static void report_death(const void *block, sink_token token)
{
    (void)block;
    memgc_record_sink()->release(token);
}

static void start_table(void)
{
    live_samples_start(&live, (struct live_options){.report_death = report_death});
}

__attribute__((noinline)) void memgc_record_alloc(const void *block, size_t bytes, const char *type)
{
    const struct sink *sink = memgc_host_in_use()->sink;
    double rate = sink->rate();
    if (rate == 0 || !block || memgc_producer_inside)
        return;
    source_follow(&source, &sampler, rate);
    uint64_t words = source_words(bytes);
    uint64_t samples = source_skip(&sampler, words) ? 0 : geometric_take(&sampler, words);
    if (samples == 0)
        return;
    struct sink_block sampled =
        source_block(ALLOCATOR_ARENA, words, samples, type, __builtin_return_address(0));
    pthread_once(&table_started, start_table); /* a constructor may call before ours */
    live_samples_add(&live, block, sink->allocate(&sampled));
}

void memgc_record_free(const void *block)
{
    if (live_samples_may_hold(&live, block) && !memgc_producer_inside)
        live_samples_free(&live, block);
}

static bool is_in_range(const void *block, const void *range)
{
    return range_holds(*(const struct address_range *)range, (uintptr_t)block);
}

void memgc_record_free_range(const void *start, size_t bytes)
{
    const struct address_range range = range_at((uintptr_t)start, bytes);
    live_samples_sweep(&live, is_in_range, &range);
}

static void restart_in_child(void)
{
    live_samples_after_fork(&live);
    source_restart(&sampler);
}

__attribute__((constructor)) static void follow_forks(void)
{
    pthread_once(&table_started, start_table);
    pthread_atfork(NULL, NULL, restart_in_child);
}
