#include "runtime/adapters/malloc/sampling.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/loader/exports.h"
#include "runtime/source/traced_blocks.h"
#include "runtime/unwind/unwind.h"

THREAD_LOCAL struct sampling_thread sampling_thread;
struct live_samples malloc_live;

/* Its gap is out of date between slow calls: the budget has the true one. */
static THREAD_LOCAL struct geometric sampler;
/* A thread learns of a new rate when its budget runs out, so a long gap is handed out in parts. */
enum { MOST_BUDGET_WORDS = 128 * 1024 };
static THREAD_LOCAL uint64_t words_beyond_budget;
/* Set while this thread reports a block from a place where the allocator holds no lock. */
static THREAD_LOCAL bool may_ask_allocator;

static struct source source = {.probe_rate = GEOMETRIC_DEFAULT_RATE};
static bool started;
static bool (*caller_is_excluded)(const void *caller);

/* Other threads change over at their next sample, which spares the fast path a test. */
static void restart_this_thread(void)
{
    sampling_thread.budget_bytes = 0;
    source_restart(&sampler);
}

static void reseed(void)
{
    source_reseed(&source);
}

static void report_usage(void)
{
    struct sink_usage usage = {.size = sizeof usage, .owner = &next};
    if (may_ask_allocator && usage_read(&usage))
        source.sink->usage(&usage);
}

bool sampling_is_wanted(void)
{
    return source_wanted_rate(&source) > 0;
}

void sampling_report_usage(void)
{
    may_ask_allocator = true;
    report_usage();
    may_ask_allocator = false;
}

static bool always(const void *block, const void *context)
{
    (void)block, (void)context;
    return true;
}

void sampling_forget_all(void)
{
    live_samples_sweep(&malloc_live, always, NULL);
}

/* The last sample may be long past. This comes after the program's destructors, and before the last
 * reading of the resident set. A signal handler that calls exit() may have interrupted malloc(). */
__attribute__((destructor(103))) static void report_usage_at_exit(void)
{
    if (!started || !producer_enter())
        return;
    may_ask_allocator = source_wanted_rate(&source) > 0 && !memgc_unwind_may_be_in_handler();
    report_usage();
    may_ask_allocator = false;
    producer_leave();
}

/* Runs inside the guard, at the first allocation and at each later one until libc has an
 * environment. There is no second thread by then. */
static void start(void)
{
    static const struct producer_fork_hooks fork_hooks = {.child = reseed};
    if (!source.sink) {
        live_samples_start(&malloc_live,
                           (struct live_options){LIVE_MAX_SHARD_BITS, memgc_producer_count_own});
        usage_start();
        source.sink = memgc_record_sink();
        source.sink->watch_rate(restart_this_thread);
        memgc_producer_watch_forks(&fork_hooks);
        memgc_producer_watch_usage(report_usage);
    }
    if (environ) {
        reseed();
        /* With an environment, asking for the sink also joins `memgc record`. */
        source_open(&source, memgc_record_sink());
        started = true;
    }
}

static void warn_if_hidden(void)
{
    struct export hider = exports_find_earlier("malloc");
    if (!hider.address)
        return;
    if (!hider.module->l_prev) {
        memgc_producer_notice(
            "the program has a malloc of its own, so its blocks are not seen: link "
            "the allocator as a shared library, or use libmemgc-record");
        return;
    }
    char text[512];
    snprintf(text, sizeof text,
             "%.300s comes before memgc's library in LD_PRELOAD, so its blocks are not seen: put "
             "it last, or preload it into memgc itself",
             hider.module->l_name);
    memgc_producer_notice(text);
}

void sampling_start(bool (*is_excluded)(const void *caller))
{
    caller_is_excluded = is_excluded;
    next_ensure();
    if (!producer_enter())
        return;
    if (!started)
        start();
    started = true;
    warn_if_hidden();
    producer_leave();
}

/* Where one entry point has called another, finds the call of the outermost. */
static const void *site_of(const void *caller)
{
    if (!next_is_entry_point((uintptr_t)caller))
        return caller;
    enum { MAX_NESTING = 6 };
    uintptr_t frames[MAX_NESTING];
    /* Short walks first: the usual case is one frame, that of operator new. */
    for (size_t depth = 2; depth <= MAX_NESTING; depth += 2) {
        bool cut;
        size_t count = memgc_unwind_from_caller(caller, frames, depth, &cut);
        for (size_t i = 1; i < count; i++)
            if (!next_is_entry_point(frames[i]))
                return (const void *)frames[i];
    }
    return caller;
}

static uint64_t count_samples(uint64_t words, double rate)
{
    if (!source_follow(&source, &sampler, rate))
        sampler.gap_words = sampling_thread.budget_bytes / 8 + words_beyond_budget;
    uint64_t samples = geometric_take(&sampler, words);
    uint64_t budget_words =
        sampler.gap_words < MOST_BUDGET_WORDS ? sampler.gap_words : MOST_BUDGET_WORDS;
    words_beyond_budget = sampler.gap_words - budget_words;
    sampling_thread.budget_bytes = budget_words * 8;
    return samples;
}

static void take(void *block, size_t size, const void *caller)
{
    if (!started)
        start();
    if (!started)
        return; /* the budget is still 0, so the next call comes here too */
    uint64_t words = source_words(size);
    uint64_t samples = count_samples(words, source_rate(&source));
    if (samples == 0 || (caller_is_excluded && caller_is_excluded(caller)) ||
        source_wanted_rate(&source) == 0)
        return;
    struct sink_block sampled =
        source_block(ALLOCATOR_MALLOC, words, samples, NULL, site_of(caller));
    may_ask_allocator = !next_may_be_nested((uintptr_t)caller);
    sink_token token = source.sink->allocate(&sampled);
    may_ask_allocator = false;
    token = live_samples_add(&malloc_live, block, traced_token(token));
    source_fire(sampler.rate, &sampled, words, "malloc", block, token);
}

void *sampling_end(void *block, size_t size, const void *caller)
{
    if (block && !sampling_has_seen(block) && producer_enter()) {
        take(block, size, caller);
        producer_leave();
        sampling_thread.last_block = ~(uintptr_t)block;
    }
    return block;
}
