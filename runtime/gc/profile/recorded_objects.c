/* The collector as a source for the sink and the `sample` probe.
 *
 * This has a sampler of its own and runs none of the program's code, so a program behaves the same
 * whether or not it is recorded, even if it runs a profile.
 */
#include "runtime/gc/profile/samplers.h"

#include "runtime/gc/profile/requests.h"
#include "runtime/gc/profile/root_paths.h"
#include "runtime/gc/registry.h"
#include "runtime/gc/stats.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>

/* At exit, root paths are left out if a thread takes longer than this to reach a safepoint. */
enum { EXIT_TIMEOUT_NS = 200 * 1000 * 1000 };

#pragma weak memgc_record_sink

static const struct sink *_Atomic sink;     /* NULL until the process has one */
static const struct sink *_Atomic own_sink; /* the one that it had with its first heap */

/* An attach calls this on a thread that it has stopped anywhere, perhaps with the heap's lock held.
 * So the wait for the lock has a timeout. */
static void interrupt_mutators(struct memgc_heap *heap, struct mutator *self)
{
    (void)self;
    enum { TIMEOUT_NS = 2 * 1000 * 1000 };
    uint64_t deadline_ns = monotonic_ns() + TIMEOUT_NS;
    while (pthread_mutex_trylock(&heap->lock) != 0)
        if (monotonic_ns() > deadline_ns)
            return;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        mutator_interrupt(mutator);
    heap_unlock(heap);
}

/* A sink_adopter. Each heap follows at its next safepoint. */
__attribute__((used)) static bool adopt_sink(const struct sink *offered)
{
    if (offered && own_sink && own_sink != offered && own_sink->rate() > 0)
        return false;
    if (offered || own_sink)
        sink = offered ? offered : own_sink;
    registry_try_each(interrupt_mutators);
    return true;
}

static_assert(sizeof SINK_NOTE_OWNER == 4 && SINK_NOTE_TYPE == 1, "the note has these");
__asm__(".pushsection .note.memgc, \"a\", %note\n"
        ".balign 4\n"
        ".long 4, 4, 1\n"
        ".asciz \"" SINK_NOTE_OWNER "\"\n"
        ".long adopt_sink - .\n"
        ".popsection");

static void take_paths_at_exit(struct memgc_heap *heap, struct mutator *self)
{
    if (!world_stop_before(heap, self, monotonic_ns() + EXIT_TIMEOUT_NS))
        return;
    root_paths_report(heap, ROOTS_UNTRUSTED);
    world_resume(heap, self);
}

static void at_exit(void)
{
    if (sink->rate() > 0)
        registry_try_each(take_paths_at_exit);
}

static void find_sink(void)
{
    /* In some executables the linker resolves the weak reference to NULL for good, and then only
     * dlsym() finds the sink of a preloaded library. */
    const struct sink *(*get_sink)(void) = memgc_record_sink;
    if (!get_sink) {
        get_sink = (const struct sink *(*)(void))dlsym(RTLD_DEFAULT, "memgc_record_sink");
        dlerror();
    }
    sink = own_sink = get_sink ? get_sink() : NULL;
    if (sink) {
        sink->watch_rate(registry_interrupt_all);
        requests_expect();
        atexit(at_exit);
    }
}

void observer_heap_created(struct memgc_heap *heap)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_sink);
    source_open(&heap->observer->source, sink);
    if (sink)
        atomic_store(&heap->observer->path_requests, sink->path_requests());
}

/* The top bit sets it apart from the ids of the adapters, which may be in the same process. */
static uint64_t id_of(const struct recorded_object *recorded)
{
    return (uintptr_t)recorded | UINT64_C(1) << 63;
}

static bool release(struct object_watch *watch, void *context)
{
    struct memgc_heap *heap = context;
    const struct recorded_object *recorded = (struct recorded_object *)watch;
    probe_sample_death(recorded->has_address ? (uintptr_t)watch->object : 0, id_of(recorded));
    if (recorded->token)
        sink->release(recorded->token);
    slab_give(&heap->observer->recorded, watch);
    return false;
}

void observer_heap_closing(struct memgc_heap *heap)
{
    if (sink && sink->rate() > 0)
        root_paths_report(heap, ROOTS_UNTRUSTED);
    object_watches_filter(heap, &recorded_objects_callbacks, release, heap);
    slab_free(&heap->observer->recorded);
    if (sink)
        sink->usage(&(struct sink_usage){.size = sizeof(struct sink_usage), .owner = heap});
}

static void promoted(struct mutator *leader, struct object_watch *watch)
{
    (void)leader;
    const struct recorded_object *recorded = (struct recorded_object *)watch;
    if (recorded->token && recorded->promotable)
        sink->promote(recorded->token);
}

static void died(struct mutator *leader, struct object_watch *watch)
{
    release(watch, leader->heap);
}

const struct object_watch_callbacks recorded_objects_callbacks = {promoted, died};

static void follow_rate(struct mutator *mutator, double rate)
{
    samplers_sync(mutator);
    source_follow(&mutator->heap->observer->source, &mutator->observer->recording, rate);
    samplers_sync(mutator);
}

void recorded_objects_restart(struct mutator *mutator)
{
    samplers_sync(mutator);
    geometric_start(&mutator->observer->recording, 0, 0); /* any other rate then draws a new seed */
    follow_rate(mutator, source_wanted_rate(&mutator->heap->observer->source));
}

void observer_poll(struct mutator *self)
{
    struct heap_observer *observer = self->heap->observer;
    if (observer->source.sink != sink)
        observer->source.sink = sink;
    double rate = source_wanted_rate(&observer->source);
    if (rate != self->observer->recording.rate)
        follow_rate(self, rate);
    requests_set_poll_words(self, sink && rate > 0);
    if (!sink)
        return;
    uint64_t requests = sink->path_requests();
    if (requests != atomic_load(&observer->path_requests) &&
        requests != atomic_exchange(&observer->path_requests, requests)) {
        world_stop(self);
        root_paths_report(self->heap, ROOTS_TRUSTED);
        world_resume(self->heap, self);
    }
}

static bool has_lasting_address(const struct memgc_heap *heap, enum sink_heap where)
{
    return where == SINK_MAJOR && !heap->options.compact;
}

/* Watches the object until it dies. Returns its id, or 0 if there is no memory for that. */
static uint64_t follow(struct memgc_heap *heap, void *object, enum sink_heap where,
                       sink_token token)
{
    heap_lock(heap);
    struct recorded_object *recorded = slab_take(&heap->observer->recorded, sizeof *recorded);
    if (recorded) {
        *recorded = (struct recorded_object){.token = token,
                                             .promotable = where == SINK_MINOR,
                                             .has_address = has_lasting_address(heap, where)};
        object_watch_add(heap, &recorded->watch, object, &recorded_objects_callbacks);
    }
    heap_unlock(heap);
    if (recorded)
        return id_of(recorded);
    if (token) /* an object whose death went unseen would read as a leak */
        sink->release(token);
    stats_lost_sample(heap);
    return 0;
}

void recorded_objects_sample(struct mutator *self, const struct sampled_object *sampled)
{
    struct memgc_heap *heap = self->heap;
    struct geometric *sampler = &self->observer->recording;
    uint64_t samples = sampler->rate > 0 ? geometric_take(sampler, sampled->words) : 0;
    if (samples == 0)
        return;
    struct sink_block event = {
        .allocator = ALLOCATOR_MEMGC,
        .size = sizeof event,
        .words = sampled_object_requested_words(sampled),
        .samples = samples,
        .heap = heap_is_young(heap, sampled->object) ? SINK_MINOR : SINK_MAJOR,
        .type = memgc_type_of(sampled->object)->name,
        .caller = sampled->caller,
    };
    if (sampled->source == MEMGC_SOURCE_EXTERNAL)
        event.heap = SINK_EXTERNAL;
    sink_token token = sink ? sink->allocate(&event) : 0;
    uint64_t id = token || probe_sample_death_enabled()
                      ? follow(heap, sampled->object, event.heap, token)
                      : 0;
    source_fire(sampler->rate, &event, sampled->words, event.type,
                has_lasting_address(heap, event.heap) ? sampled->object : NULL, id);
}

void observer_collecting(bool inside)
{
    if (sink)
        sink->collecting(inside);
}

void observer_pause_ended(struct memgc_heap *heap, const struct sink_pause *pause)
{
    if (!sink)
        return;
    sink->pause(pause);
    size_t held_words = heap_words(heap);
    size_t free_words = held_words - min_size(held_words, heap->space.object_words);
    sink->usage(&(struct sink_usage){sizeof(struct sink_usage), heap, held_words * WORD_BYTES,
                                     free_words * WORD_BYTES});
}
