#include "runtime/gc/major.h"

#include "runtime/gc/collect.h"
#include "runtime/gc/compact.h"
#include "runtime/gc/conservative.h"
#include "runtime/gc/in_place_promotion.h"
#include "runtime/gc/mark.h"
#include "runtime/gc/stats.h"
#include "runtime/gc/sweep.h"

#include <string.h>

static void begin(struct memgc_heap *heap, const char *cause)
{
    struct major *major = &heap->major;
    major->phase = MAJOR_MARK;
    major->cause = cause;
    major->duration_ns = 0;
    major->snapshot_words = heap->space.object_words;
    atomic_store(&major->marked_words, 0);
    stats_major_began(heap);
}

static void end_marking(struct mutator *leader)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    if (heap->options.verify)
        verify_marks(heap);

    size_t marked_words = atomic_load(&major->marked_words);
    major->freed_words = major->snapshot_words - marked_words;
    heap->space.object_words -= major->freed_words;
    pace_plan(heap, marked_words + major->external_words);

    word_stack_clear(&heap->workers[0].grey);
    heap_publish_runs(heap);
    for (unsigned i = 0; i < heap->options.workers; i++)
        memset(&heap->workers[i].runs, 0, sizeof heap->workers[i].runs);
    sweep_begin(&heap->space);
    in_place_sweep(heap);
}

static size_t sweep(struct memgc_heap *heap, size_t budget_words, bool tight)
{
    size_t spare_words = tight ? 0 : heap->pace.spare_words;
    size_t keep_words = heap->space.object_words + spare_words;
    struct sweep_policy policy = {
        .keep_bytes = (keep_words + keep_words / 8) * WORD_BYTES + SEGMENT_BYTES,
        /* The quarter allows for free granules that lie in rows too short to use. */
        .spare_bytes = tight ? 0 : (spare_words + keep_words / 4) * WORD_BYTES,
        .poison = heap->options.verify || heap->options.stress,
    };
    return sweep_some(&heap->space, &policy, budget_words);
}

/* Works in the current phase, and moves to the next if that ends it. Returns the cost. */
static size_t advance(struct mutator *leader, size_t budget_words, bool tight)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    if (major->phase == MAJOR_SWEEP) {
        size_t cost_words = sweep(heap, budget_words, tight);
        if (tight && heap->options.compact) {
            compact(heap);
            cost_words += sweep(heap, SIZE_MAX, tight);
        }
        pace_count_work(&heap->pace, cost_words, false);
        if (sweep_is_done(&heap->space))
            major->phase = MAJOR_IDLE;
        return cost_words;
    }
    size_t cost_words = mark_some(heap, budget_words);
    if (mark_is_done(heap))
        cost_words += mark_steps_advance(leader, budget_words - min_size(cost_words, budget_words));
    pace_count_work(&heap->pace, cost_words, true);
    if (heap->mark_step == MARK_STEP_NONE) {
        end_marking(leader);
        major->phase = MAJOR_SWEEP;
    }
    return cost_words;
}

/* Begins a collection if none is under way. With `tight` it keeps no memory for growth, and
 * compacts if the heap allows that; the budget must then be SIZE_MAX. */
static void run_slice(struct mutator *leader, size_t budget_words, bool tight, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    bool first = major->phase == MAJOR_IDLE;
    if (first)
        begin(heap, cause);

    uint64_t start_ns = stats_slice_began(heap);
    if (first) {
        struct memgc_visitor shader = mark_visitor(heap);
        mark_steps_begin(heap);
        conservative_visit(heap, &shader);
    }
    size_t cost_words = 0;
    while (major->phase != MAJOR_IDLE && cost_words < budget_words)
        cost_words += advance(leader, budget_words - cost_words, tight);
    major->duration_ns += stats_slice_ended(heap, start_ns, cost_words);
    if (major->phase == MAJOR_IDLE)
        stats_major_ended(heap);
}

bool major_step(struct mutator *leader, bool forced, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    if (!forced && !heap->options.stress)
        cause = major->phase == MAJOR_IDLE ? pace_cause(heap) : major->cause;
    bool due = cause != NULL;
    if (due)
        run_slice(leader, pace_slice_budget(heap, forced), false, cause);
    major->grown_words = 0;
    return due;
}

void major_collect_fully(struct mutator *leader, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    /* One that is under way would keep all that has died since it began. */
    if (heap->major.phase != MAJOR_IDLE)
        run_slice(leader, SIZE_MAX, false, cause);
    run_slice(leader, SIZE_MAX, true, cause);
    granules_unmap_untouched(&heap->space.granules);
    heap->major.grown_words = 0;
}
