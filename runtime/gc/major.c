#include "runtime/gc/major.h"

#include "runtime/gc/collect.h"
#include "runtime/gc/mark.h"
#include "runtime/gc/stats.h"
#include "runtime/gc/sweep.h"

#include <string.h>

/* What one worker does in a pause. Each takes a millisecond or two. A program that asks for a
 * larger nursery than usual has chosen longer pauses, so they grow with it. */
enum { SLICE_WORDS = 256 * 1024, PROMOTION_WORDS = 384 * 1024 };

/* Under stress, slices are tiny so that the program runs in every state of the marking. */
enum { STRESS_SLICE_WORDS = 32 };

/* A collection begins with this share of the headroom left. */
enum { RUNWAY_DIVISOR = 4 };

/* A small heap's headroom, for each thread that is filling it. */
enum { MIN_HEADROOM_NURSERIES = 4 };

/* Work is also owed for this share of all allocation, so that a collection ends even if nothing
 * is promoted. */
enum { ALLOCATION_DIVISOR = 8 };

static size_t old_words(const struct memgc_heap *heap)
{
    return heap->space.object_words + heap->major.external_words;
}

static size_t scaled(const struct memgc_heap *heap, size_t words)
{
    return words * max_size(heap->options.nursery_bytes / OPTIONS_NURSERY_BYTES, 1);
}

/* Words of work for each word by which the old space grows. */
static size_t work_ratio(const struct memgc_heap *heap)
{
    return max_size(RUNWAY_DIVISOR * 100 / heap->options.growth_percent, 2);
}

void major_set_pace(struct memgc_heap *heap, size_t live_words)
{
    const struct options *options = &heap->options;
    size_t nurseries = MIN_HEADROOM_NURSERIES * max_size(world_workers(heap), 1);
    size_t headroom = max_size(heap->major.reachable_words / 100 * options->growth_percent,
                               nurseries * options->nursery_bytes / WORD_BYTES);
    /* Near the limit, begin early enough to end in slices, but not so early as to never rest. */
    size_t limit_words =
        (options->limit_bytes - 2 * heap->nursery.bytes) / WORD_BYTES + heap->major.external_words;
    size_t room = limit_words - min_size(live_words, limit_words);
    headroom = min_size(headroom, max_size(room - room / 4, live_words / 8));
    heap->major.target_words = live_words + headroom;
    heap->major.trigger_words = heap->major.target_words - headroom / RUNWAY_DIVISOR;
}

static void begin(struct memgc_heap *heap, const char *cause)
{
    struct major *major = &heap->major;
    major->phase = MAJOR_MARK;
    major->cause = cause;
    major->duration_ns = 0;
    major->debt_words = 0;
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
    major_set_pace(heap, marked_words + major->external_words);

    stack_clear(&heap->workers[0].grey);
    heap_publish_runs(heap);
    for (unsigned i = 0; i < heap->options.workers; i++)
        memset(&heap->workers[i].runs, 0, sizeof heap->workers[i].runs);
    sweep_begin(&heap->space);
}

static size_t sweep(struct memgc_heap *heap, size_t budget_words, bool tight)
{
    size_t keep_words = tight ? heap->space.object_words
                              : heap->major.target_words -
                                    min_size(heap->major.target_words, heap->major.external_words);
    struct sweep_policy policy = {
        .keep_bytes = (keep_words + keep_words / 8) * WORD_BYTES + SEGMENT_BYTES,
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
        if (sweep_is_done(&heap->space))
            major->phase = MAJOR_IDLE;
        return cost_words;
    }
    size_t cost_words = mark_some(heap, budget_words);
    if (!mark_is_done(heap))
        return cost_words;
    cost_words += chores_advance(leader, budget_words - min_size(cost_words, budget_words));
    if (heap->chore == CHORE_NONE) {
        end_marking(leader);
        major->phase = MAJOR_SWEEP;
    }
    return cost_words;
}

/* Begins a collection if none is under way. `tight` keeps no memory for growth. */
static void run_slice(struct mutator *leader, size_t budget_words, bool tight, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    bool first = major->phase == MAJOR_IDLE;
    if (first)
        begin(heap, cause);

    uint64_t start_ns = stats_slice_began(heap);
    if (first)
        chores_begin(heap);
    size_t cost_words = 0;
    while (major->phase != MAJOR_IDLE && cost_words < budget_words)
        cost_words += advance(leader, budget_words - cost_words, tight);
    major->debt_words -= min_size(cost_words, major->debt_words);
    major->duration_ns += stats_slice_ended(heap, start_ns, cost_words);
    if (major->phase == MAJOR_IDLE)
        stats_major_ended(heap);
}

static size_t slice_budget(struct memgc_heap *heap, bool forced)
{
    struct major *major = &heap->major;
    size_t usual_words = scaled(heap, SLICE_WORDS) * world_workers(heap);
    size_t owed_words = major->grown_words * work_ratio(heap);
    if (major->phase == MAJOR_IDLE) /* the minor collection was not sized to share its pause */
        owed_words = min_size(owed_words, usual_words / 4);
    major->debt_words += owed_words + heap->nursery.spent_words / ALLOCATION_DIVISOR;

    if (heap->options.stress)
        return max_size(major->grown_words * work_ratio(heap), STRESS_SLICE_WORDS);
    if (forced)
        return min_size(usual_words, heap->options.nursery_bytes / WORD_BYTES);
    /* Only a burst of large objects gets this far ahead, and then memory matters more. */
    if (old_words(heap) > major->target_words + major->target_words / 4)
        return max_size(major->debt_words, major->grown_words * work_ratio(heap)) + 1;
    return min_size(major->debt_words, usual_words) + 1;
}

bool major_step(struct mutator *leader, bool forced, const char *cause)
{
    struct memgc_heap *heap = leader->heap;
    struct major *major = &heap->major;
    bool asked = forced || heap->options.stress;
    bool due = asked || major->phase != MAJOR_IDLE || old_words(heap) >= major->trigger_words;
    if (due)
        run_slice(leader, slice_budget(heap, forced), false, asked ? cause : "heap growth");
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
    tiles_unmap_untouched(&heap->space.tiles);
    heap->major.grown_words = 0;
}

size_t major_promotion_allowance(const struct memgc_heap *heap)
{
    bool idle = heap->major.phase == MAJOR_IDLE;
    return scaled(heap, idle ? PROMOTION_WORDS : SLICE_WORDS / work_ratio(heap));
}
