#include "runtime/gc/collect.h"

#include "base/scopes.h"
#include "runtime/gc/coroutine.h"
#include "runtime/gc/in_place_promotion.h"
#include "runtime/gc/minor.h"
#include "runtime/gc/mutator.h"
#include "runtime/gc/stats.h"

/* Only a full collection compacts, so under stress one pause in this many makes one. */
enum { STRESS_PAUSES_PER_COMPACTION = 256 };

static size_t run_minor(struct mutator *leader, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next) {
        mutator_count_allocated(mutator);
        stats_report_allocation(mutator);
        mutator->wanted_cause = NULL;
    }
    if (heap->options.verify)
        verify_references(heap);

    uint64_t start_ns = stats_minor_began(heap, cause);
    size_t promoted_words = in_place_promote(heap);
    promoted_words += minor_collect(leader);
    heap->space.object_words += promoted_words;
    heap->major.grown_words += promoted_words;
    stats_minor_ended(heap, start_ns, promoted_words, cause);

    if (heap->options.verify)
        verify_references(heap);
    return promoted_words;
}

static size_t count_remembered(const struct memgc_heap *heap)
{
    size_t slots = heap->remembered.count;
    for (const struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        slots += mutator->remembered.count;
    return slots;
}

static __attribute__((noinline)) void run_pause(struct mutator *leader,
                                                enum memgc_collection collection, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    KEEP_ERRNO;
    observer_collecting(true);
    observer_pause_began(leader);

    struct sink_pause pause = {.size = sizeof pause, .kind = SINK_PAUSE_MINOR, .cause = cause};
    size_t slots = count_remembered(heap);
    pause.promoted_words = run_minor(leader, cause);
    if (heap->options.stress && heap->options.compact &&
        heap->stats.minor_collections % STRESS_PAUSES_PER_COMPACTION == 0)
        collection = MEMGC_FULL;
    if (collection == MEMGC_FULL) {
        major_collect_fully(leader, cause);
        if (heap->options.verify && heap->options.compact)
            verify_references(heap);
        pause.kind = SINK_PAUSE_MAJOR;
    } else if (major_step(leader, collection == MEMGC_SLICE, cause)) {
        pause.kind = SINK_PAUSE_SLICE;
    }
    in_place_replace_nursery(heap);
    nursery_set_budget(heap, pause.promoted_words, slots, pace_promotion_allowance(heap));
    if (pause.kind != SINK_PAUSE_MINOR && heap->major.phase == MAJOR_IDLE)
        nursery_trim(heap);
    mutators_after_collection(heap);
    stats_pause_ended(heap, &pause);
    observer_collecting(false);
}

/* A conservative heap reads the leader's stack from here up. The deeper frames have stale words
 * from earlier collections, which would keep dead objects alive. */
__attribute__((noinline)) void collect_stopped(struct mutator *leader,
                                               enum memgc_collection collection, const char *cause)
{
    __builtin_unwind_init();
    c_stack_hold(coroutine_c_stack(leader));
    run_pause(leader, collection, cause);
    c_stack_keep_frame();
}

void collect_if_first(struct mutator *self, const char *cause)
{
    if (!world_try_stop(self))
        return;
    collect_stopped(self, MEMGC_MINOR, cause);
    world_resume(self->heap, self);
}

void memgc_collect(struct memgc_mutator *mutator, enum memgc_collection collection)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    if ((unsigned)collection > MEMGC_FULL)
        os_fatal("memgc_collect() is asked for the unknown collection %d", (int)collection);
    world_stop(self);
    collect_stopped(self, collection, "explicit");
    world_resume(self->heap, self);
    memgc_poll_slow_(mutator);
}
