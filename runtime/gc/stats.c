#include "runtime/gc/stats.h"

#include "base/sized.h"
#include "runtime/gc/mutator.h"
#include "sdt/probes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct memgc_stats *current(struct memgc_heap *heap)
{
    heap->stats.size = sizeof heap->stats;
    heap->stats.heap_words = heap_words(heap);
    return &heap->stats;
}

static void notify(struct memgc_heap *heap, enum memgc_event_kind kind, const char *cause,
                   uint64_t duration_ns)
{
    if (heap->options.listener)
        heap->options.listener(&(struct memgc_event){kind, cause, duration_ns, current(heap)},
                               heap->options.listener_context);
}

void stats_report_allocation(struct mutator *mutator)
{
    mutator->heap->stats.allocated_words += mutator->unreported_words;
    mutator->heap->stats.recent_words += mutator->unreported_words;
    mutator->unreported_words = 0;
}

uint64_t stats_minor_began(struct memgc_heap *heap, const char *cause)
{
    probe_minor_collection__entry(heap->stats.recent_words, heap->stats.minor_collections + 1,
                                  cause);
    return monotonic_ns();
}

void stats_minor_ended(struct memgc_heap *heap, uint64_t start_ns, size_t promoted_words,
                       const char *cause)
{
    struct memgc_stats *stats = &heap->stats;
    uint64_t duration_ns = monotonic_ns() - start_ns;
    stats->minor_collections++;
    stats->promoted_words += promoted_words;
    probe_minor_collection__return(promoted_words, duration_ns, stats->recent_words,
                                   heap_words(heap), stats->minor_collections);
    stats->recent_words = 0;
    notify(heap, MEMGC_EVENT_MINOR, cause, duration_ns);
}

void stats_major_began(struct memgc_heap *heap)
{
    probe_major_collection__entry(heap_words(heap), heap->stats.major_collections + 1,
                                  heap->major.cause);
}

void stats_major_ended(struct memgc_heap *heap)
{
    struct memgc_stats *stats = &heap->stats;
    const struct major *major = &heap->major;
    stats->major_collections++;
    stats->live_words = heap->space.object_words;
    stats->freed_words += major->freed_words;
    probe_major_collection__return(stats->live_words, major->freed_words, major->duration_ns,
                                   heap_words(heap), stats->major_collections);
    notify(heap, MEMGC_EVENT_MAJOR, major->cause, major->duration_ns);
}

uint64_t stats_slice_began(struct memgc_heap *heap)
{
    probe_major_slice__entry(heap_words(heap), heap->stats.major_slices + 1);
    return monotonic_ns();
}

uint64_t stats_slice_ended(struct memgc_heap *heap, uint64_t start_ns, size_t work_words)
{
    uint64_t duration_ns = monotonic_ns() - start_ns;
    heap->stats.major_slices++;
    probe_major_slice__return(work_words, duration_ns, heap_words(heap), heap->stats.major_slices);
    notify(heap, MEMGC_EVENT_SLICE, heap->major.cause, duration_ns);
    return duration_ns;
}

void stats_pause_ended(struct memgc_heap *heap, struct sink_pause *pause)
{
    struct memgc_stats *stats = &heap->stats;
    pause->start_ns = heap->world.stop_ns;
    pause->duration_ns = monotonic_ns() - pause->start_ns;
    stats->pauses++;
    stats->pause_total_ns += pause->duration_ns;
    stats->pause_longest_ns = max_size(stats->pause_longest_ns, pause->duration_ns);
    notify(heap, MEMGC_EVENT_PAUSE, pause->cause, pause->duration_ns);
    observer_pause_ended(heap, pause);
}

void stats_lost_sample(struct memgc_heap *heap)
{
    heap_lock(heap);
    heap->stats.lost_samples++;
    heap_unlock(heap);
}

void memgc_get_stats(struct memgc_mutator *mutator, struct memgc_stats *stats)
{
    struct mutator *self = mutator_of(mutator);
    size_t size = stats->size;
    if (size < SIZED_THROUGH(struct memgc_stats, lost_samples))
        os_fatal("memgc_stats.size is %zu: expected %zu, the struct's size", size, sizeof *stats);
    mutator_check(self);
    mutator_count_allocated(self);
    heap_lock(self->heap);
    stats_report_allocation(self);
    memcpy(stats, current(self->heap), min_size(size, sizeof *stats));
    heap_unlock(self->heap);
    stats->size = size;
}

void stats_print(struct memgc_heap *heap)
{
    const struct memgc_stats *stats = current(heap);
#define PRINT(member) dprintf(STDERR_FILENO, "memgc: " #member " %" PRIu64 "\n", stats->member)
    PRINT(allocated_words);
    PRINT(recent_words);
    PRINT(promoted_words);
    PRINT(freed_words);
    PRINT(live_words);
    PRINT(heap_words);
    PRINT(external_bytes);
    PRINT(minor_collections);
    PRINT(major_collections);
    PRINT(major_slices);
    PRINT(pauses);
    PRINT(pause_total_ns);
    PRINT(pause_longest_ns);
    PRINT(lost_samples);
#undef PRINT
}
