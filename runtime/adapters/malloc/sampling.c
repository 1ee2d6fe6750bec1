#include "runtime/adapters/malloc/sampling.h"

#include "runtime/loader/imports.h"
#include "runtime/source/traced_blocks.h"
#include "runtime/unwind/spare_stack.h"
#include "runtime/unwind/unwind.h"

#include <unistd.h>

enum { MOST_BUDGET_WORDS = 128 * 1024 };

struct live_samples malloc_live;

/* Set while this thread reports a block from a place where the allocator holds no lock. */
static THREAD_LOCAL bool may_ask_allocator;

static struct source source = {.probe_rate = GEOMETRIC_DEFAULT_RATE};
static bool started;

/* Other threads change over at their next sample, which spares the fast path a test. */
static void restart_this_thread(void)
{
    malloc_thread.budget = (struct budget){0};
}

static void reseed(void)
{
    source_reseed(&source);
}

static void report_usage(void)
{
    struct sink_usage usage = {.size = sizeof usage, .owner = &real_allocator};
    if (may_ask_allocator && usage_read(&usage))
        source.sink->usage(&usage);
}

static void report_usage_now(void)
{
    may_ask_allocator = true;
    report_usage();
    may_ask_allocator = false;
}

/* Frees will no longer be seen. */
static void forget_all(void)
{
    live_samples_sweep(&malloc_live, NULL, NULL);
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
static void start_sampling(void)
{
    if (!source.sink) {
        adapter_start_samples(&malloc_live, LIVE_MAX_SHARD_BITS);
        usage_start();
        source.sink = memgc_record_sink();
        source.sink->watch_rate(restart_this_thread);
    }
    if (environ) {
        reseed();
        /* With an environment, asking for the sink also joins `memgc record`. */
        source_open(&source, memgc_record_sink());
        started = true;
    }
}

/* A malloc in the program itself is left to the recorder, which can tell whose it is. */
static void warn_if_hidden(void)
{
    struct export earlier = exports_find_earlier("malloc");
    if (earlier.address && earlier.module->l_prev)
        adapter_warn_of(earlier.module,
                        "comes before memgc's library in LD_PRELOAD, so its blocks are not seen: "
                        "put it last, or preload it into memgc itself");
}

static void init(void)
{
    real_allocator_ensure();
    if (!producer_enter())
        return;
    if (!started)
        start_sampling();
    started = true;
    warn_if_hidden();
    producer_leave();
}

static void skip_entry_points(void *context)
{
    const void **caller = context;
    enum { MAX_NESTING = 6 };
    uintptr_t frames[MAX_NESTING];
    /* Short walks first: the usual case is one frame, that of operator new. */
    for (size_t depth = 2; depth <= MAX_NESTING; depth += 2) {
        bool cut;
        size_t count = memgc_unwind_from_caller(*caller, frames, depth, &cut);
        for (size_t i = 1; i < count; i++)
            if (!real_allocator_is_entry_point(frames[i])) {
                *caller = (const void *)frames[i];
                return;
            }
    }
}

/* Where one entry point has called another, finds the call of the outermost. */
static const void *site_of(const void *caller)
{
    if (real_allocator_is_entry_point((uintptr_t)caller))
        memgc_call_with_room(skip_entry_points, &caller);
    return caller;
}

static void sample_block(void *block, size_t size, const void *caller)
{
    if (!started)
        start_sampling();
    if (!started)
        return; /* the budget is still 0, so the next call comes here too */
    uint64_t words = source_words(size);
    uint64_t samples = budget_sample(&malloc_thread.budget, &source, source_rate(&source), words);
    budget_refill(&malloc_thread.budget, MOST_BUDGET_WORDS);
    if (samples == 0 || ADAPTERS_ANY(owns_malloc_call, caller) || source_wanted_rate(&source) == 0)
        return;
    struct sink_block sampled =
        source_block(ALLOCATOR_MALLOC, words, samples, NULL, site_of(caller));
    may_ask_allocator = !real_allocator_may_be_nested((uintptr_t)caller);
    sink_token token = source.sink->allocate(&sampled);
    may_ask_allocator = false;
    traced_add(&malloc_live, block, token, &sampled, malloc_thread.budget.sampler.rate, "malloc");
}

void *sampling_end(void *block, size_t size, const void *caller)
{
    if (block && !sampling_has_seen(block) && producer_enter()) {
        sample_block(block, size, caller);
        producer_leave();
        malloc_thread.last_block = ~(uintptr_t)block;
    }
    return block;
}

static bool owns_mmap_call(const void *caller)
{
    return real_allocator_holds((uintptr_t)caller);
}

static void find_other_allocator(const struct import *import, void *found)
{
    if (strcmp(import->name, "malloc") == 0 || strcmp(import->name, "free") == 0)
        *(bool *)found |= import->target != exports_find_own(import->name).address;
}

/* A module that the loader may bind to another allocator than the program's has to keep that. */
static void check_imports(const struct link_map *module)
{
    bool has_other = false;
    imports_visit(module, IMPORTS_ALL, find_other_allocator, &has_other);
    if (has_other)
        adapter_warn_of(module, "was opened with RTLD_DEEPBIND and may use another malloc than the "
                                "program's, so what it allocates and frees is not seen");
}

static void describe_heap(struct heap_entry heaps[static ALLOCATOR_COUNT])
{
    heaps[ALLOCATOR_MALLOC] = adapter_heap_entry(&malloc_live, (uintptr_t)real_allocator.malloc);
}

const struct adapter malloc_adapter = {
    /* This withdraws the functions that the process lacks, before a constructor tests for them. */
    .before_constructors = real_allocator_ensure,
    .init = init,
    .stop = forget_all,
    .recording_began = report_usage_now,
    .after_fork = reseed,
    .poll = report_usage,
    .owns_mmap_call = owns_mmap_call,
    .list_entries = patched_entries_list,
    .check_imports = check_imports,
    .describe_heap = describe_heap,
};
