#include "runtime/gc/profile/recorded_objects.h"

#include "runtime/gc/mutator.h"
#include "runtime/gc/profile/root_paths.h"
#include "runtime/gc/registry.h"
#include "runtime/gc/stats.h"
#include "sdt/probes.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

/* At exit, a thread that does not reach a safepoint in this time costs the root paths. */
enum { EXIT_PATIENCE_NS = 200 * 1000 * 1000 };

#pragma weak memgc_record_sink

static const struct sink *process_sink;

static void take_paths_at_exit(struct memgc_heap *heap)
{
    struct mutator *self = pthread_getspecific(heap->thread_key);
    if (self && self->blocked)
        self = NULL;
    if (!world_stop_before(heap, self, os_now_ns() + EXIT_PATIENCE_NS))
        return;
    paths_report(heap, PATHS_DISTRUST_ROOTS);
    world_resume(heap, self);
}

static void at_exit(void)
{
    if (process_sink->rate() > 0)
        registry_try_each(take_paths_at_exit);
}

static void find_sink(void)
{
    /* The link editor settles a weak reference in some executables, and then only the loader knows
     * of a preloaded library. */
    const struct sink *(*get_sink)(void) = memgc_record_sink;
    if (!get_sink) {
        get_sink = (const struct sink *(*)(void))dlsym(RTLD_DEFAULT, "memgc_record_sink");
        dlerror();
    }
    process_sink = get_sink ? get_sink() : NULL;
    if (process_sink) {
        process_sink->watch_rate(registry_interrupt_all);
        atexit(at_exit);
    }
}

void recording_open(struct memgc_heap *heap)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_sink);
    heap->recording.sink = process_sink;
    heap->recording.probe_rate = geometric_probe_rate();
    if (process_sink)
        atomic_store(&heap->recording.path_requests, process_sink->path_requests());
}

static bool release(struct watch *watch, void *context)
{
    struct memgc_heap *heap = context;
    heap->recording.sink->release(((struct recorded *)watch)->token);
    slab_give(&heap->recording.records, watch);
    return false;
}

void recording_close(struct memgc_heap *heap)
{
    const struct sink *sink = heap->recording.sink;
    if (!sink)
        return;
    if (sink->rate() > 0)
        paths_report(heap, PATHS_DISTRUST_ROOTS);
    watches_filter(heap, &recorded_watcher, release, heap);
    slab_free(&heap->recording.records);
    sink->usage(&(struct sink_usage){.size = sizeof(struct sink_usage), .owner = heap});
}

static void promoted(struct mutator *leader, struct watch *watch)
{
    const struct recorded *recorded = (struct recorded *)watch;
    if (recorded->promotable)
        leader->heap->recording.sink->promote(recorded->token);
}

static void died(struct mutator *leader, struct watch *watch)
{
    release(watch, leader->heap);
}

const struct watcher recorded_watcher = {promoted, died};

static double wanted_rate(const struct recording *recording)
{
    double rate = recording->sink ? recording->sink->rate() : 0;
    return probe_sample_enabled() && rate == 0 ? recording->probe_rate : rate;
}

void recording_join(struct mutator *mutator)
{
    double rate = wanted_rate(&mutator->heap->recording);
    geometric_start(&mutator->recording.sampler, rate, rate > 0 ? geometric_seed() : 0);
}

void recording_poll(struct mutator *self)
{
    struct recording *recording = &self->heap->recording;
    if (wanted_rate(recording) != self->recording.sampler.rate)
        recording_join(self);
    if (!recording->sink)
        return;
    uint64_t requests = recording->sink->path_requests();
    if (requests != atomic_load(&recording->path_requests) &&
        requests != atomic_exchange(&recording->path_requests, requests)) {
        world_stop(self);
        paths_report(self->heap, PATHS_TRUST_ROOTS);
        world_resume(self->heap, self);
    }
}

static void record(struct memgc_heap *heap, const struct sampled_block *block, uint64_t samples)
{
    const struct sink *sink = heap->recording.sink;
    struct sink_block event = {
        .size = sizeof event,
        .words = block_requested_words(block),
        .samples = samples,
        .heap = heap_is_young(heap, block->object) ? SINK_MINOR : SINK_MAJOR,
        .type = memgc_type_of(block->object)->name,
        .caller = block->caller,
    };
    if (block->source == MEMGC_SOURCE_EXTERNAL)
        event.heap = SINK_EXTERNAL;
    sink_token token = sink->allocate(&event);
    if (!token)
        return;

    heap_lock(heap);
    struct recorded *recorded = slab_take(&heap->recording.records, sizeof *recorded);
    if (recorded) {
        *recorded = (struct recorded){.token = token, .promotable = event.heap == SINK_MINOR};
        watch_add(heap, &recorded->watch, block->object, &recorded_watcher);
    }
    heap_unlock(heap);
    if (!recorded) { /* a block whose death went unseen would read as a leak */
        sink->release(token);
        stats_lost_sample(heap);
    }
}

void recording_sample(struct mutator *self, const struct sampled_block *block)
{
    struct geometric *sampler = &self->recording.sampler;
    if (sampler->rate == 0)
        return;
    uint64_t samples = geometric_take(sampler, block->words);
    if (samples == 0)
        return;
    if (probe_sample_enabled())
        probe_sample(block->words, samples, memgc_type_of(block->object)->name,
                     (uint64_t)(1 / sampler->rate + 0.5), (uintptr_t)block->caller);
    if (self->heap->recording.sink)
        record(self->heap, block, samples);
}

void recording_collecting(const struct memgc_heap *heap, bool inside)
{
    if (heap->recording.sink)
        heap->recording.sink->collecting(inside);
}

void recording_pause(struct memgc_heap *heap, const struct sink_pause *pause)
{
    const struct sink *sink = heap->recording.sink;
    if (!sink)
        return;
    sink->pause(pause);
    size_t held_words = heap_words(heap);
    size_t free_words = held_words - min_size(held_words, heap->space.object_words);
    sink->usage(&(struct sink_usage){sizeof(struct sink_usage), heap, held_words * WORD_BYTES,
                                     free_words * WORD_BYTES});
}
