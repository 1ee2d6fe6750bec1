#include "runtime/adapters/malloc/sampling.h"

#include <stdio.h>
#include <unistd.h>

#include "base/geometric.h"
#include "runtime/adapters/malloc/live_samples.h"
#include "runtime/adapters/malloc/usage.h"
#include "runtime/adapters/ocaml/ocaml.h"
#include "runtime/loader/exports.h"
#include "runtime/unwind/unwind.h"
#include "sdt/probes.h"

/* Between the seeds of one thread and the next. Any large odd number would do. */
#define SEED_STRIDE UINT64_C(0xd1342543de82ef95)

THREAD_LOCAL struct sampling_thread sampling_thread;

/* Its gap is out of date between slow calls: the budget has the true one. */
static THREAD_LOCAL struct geometric sampler;
/* Set while this thread reports a block from a place where the allocator holds no lock. */
static THREAD_LOCAL bool may_ask_allocator;

static const struct sink *sink;
static bool started;

/* These two come from the environment, which cannot be read at just any time: setenv() allocates
 * while it is in pieces. */
static _Atomic uint64_t next_seed;
static double probe_rate = GEOMETRIC_DEFAULT_RATE;

/* Other threads change over at their next sample, which spares the fast path a test. */
static void restart_this_thread(void)
{
    sampling_thread.budget_bytes = 0;
    sampler.rate = 0;
}

static void reseed(void)
{
    next_seed = geometric_seed();
}

static void report_usage(void)
{
    struct sink_usage usage = {.size = sizeof usage, .owner = &next};
    if (may_ask_allocator && usage_read(&usage))
        sink->usage(&usage);
}

/* Runs inside the guard, at the first allocation and at each later one until libc has an
 * environment. There is no second thread by then. */
static void start(void)
{
    static const struct producer_fork_hooks fork_hooks = {.child = reseed};
    if (!sink) {
        blocks_start();
        usage_start();
        sink = memgc_record_sink();
        sink->watch_rate(restart_this_thread);
        memgc_producer_watch_forks(&fork_hooks);
        memgc_producer_watch_usage(report_usage);
    }
    if (environ) {
        reseed();
        probe_rate = geometric_probe_rate();
        memgc_record_sink(); /* it needs the environment to find `memgc record` */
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

__attribute__((constructor)) static void load(void)
{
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

static void record(void *block, uint64_t words, uint64_t samples, const void *caller,
                   const void *site)
{
    struct sink_block sampled = {.size = sizeof sampled,
                                 .words = words,
                                 .samples = samples,
                                 .heap = SINK_EXTERNAL,
                                 .caller = site};
    may_ask_allocator = !next_may_be_nested((uintptr_t)caller);
    sink_token token = sink->allocate(&sampled);
    may_ask_allocator = false;
    sampling_track(block, token);
}

static uint64_t count_samples(uint64_t words, double rate)
{
    if (sampler.rate != rate)
        geometric_start(&sampler, rate, atomic_fetch_add(&next_seed, SEED_STRIDE));
    else
        sampler.gap_words = sampling_thread.budget_bytes / 8;
    uint64_t samples = geometric_take(&sampler, words);
    sampling_thread.budget_bytes = sampler.gap_words * 8;
    return samples;
}

/* While nothing records, the countdown still runs, so that a tracer can attach at any time. */
static void take(void *block, size_t size, const void *caller)
{
    if (!started)
        start();
    if (!started)
        return; /* the budget is still 0, so the next call comes here too */
    double recorded_rate = sink->rate(), rate = recorded_rate > 0 ? recorded_rate : probe_rate;
    uint64_t words = size > 0 ? (size - 1) / 8 + 1 : 1;
    uint64_t samples = count_samples(words, rate);
    if (samples == 0 || (recorded_rate == 0 && !probe_sample_enabled()))
        return;
    if (ocaml_holds_heap(caller))
        return;
    const void *site = site_of(caller);
    probe_sample(words, samples, "malloc", (uint64_t)(1 / rate + 0.5), (uintptr_t)site);
    if (recorded_rate > 0)
        record(block, words, samples, caller, site);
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

void sampling_track(const void *block, sink_token token)
{
    if (token)
        sampling_release(blocks_add(block, token));
}

void sampling_release(sink_token token)
{
    if (token)
        sink->release(token);
}
