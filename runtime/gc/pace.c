#include "runtime/gc/pace.h"

#include "runtime/gc/heap.h"

/* What one worker does in a pause. Each takes a millisecond or two. A program that asks for a
 * larger nursery than usual has chosen longer pauses, so they grow with it. */
enum { SLICE_WORDS = 256 * 1024, PROMOTION_WORDS = 256 * 1024 };

/* Under stress, slices are tiny so that the program runs in every state of the marking. */
enum { STRESS_SLICE_WORDS = 32 };

/* A collection begins with this share of the headroom left. */
enum { TRIGGER_DIVISOR = 4 };

/* Headroom beyond this many words for each word of marking would save no time worth having. */
enum { HEADROOM_PER_WORK = 4 };

/* A heap that does not grow is collected after it has allocated this many times its size. The
 * interval doubles, at most MAX_QUIET_CYCLES times, while the collections find nothing changed. */
enum { TURNOVER = 4, MAX_QUIET_CYCLES = 4 };

static size_t old_words(const struct memgc_heap *heap)
{
    return heap->space.object_words + heap->major.external_words;
}

static size_t excess(size_t words, size_t over)
{
    return words - min_size(words, over);
}

static size_t scaled(const struct memgc_heap *heap, size_t words)
{
    return words * max_size(heap->options.nursery_bytes / OPTIONS_NURSERY_BYTES, 1);
}

/* Words of work for each word by which the old space grows. */
static size_t work_ratio(const struct memgc_heap *heap)
{
    return max_size(TRIGGER_DIVISOR * 100 / heap->options.growth_percent, 2);
}

static size_t least_headroom(const struct memgc_heap *heap)
{
    return heap->options.least_headroom_bytes / WORD_BYTES * heap->nursery.open_stripes;
}

/* More headroom means fewer collections and more memory. So it grows with the live data, but only
 * as far as the cost of marking makes that worthwhile. */
static size_t base_headroom(const struct memgc_heap *heap)
{
    const struct options *options = &heap->options;
    size_t reachable_words = heap->major.reachable_words;
    size_t share = reachable_words / 100 * options->growth_percent;
    /* The nursery is most of a small heap, so a wider share adds little to it. */
    size_t small_share = min_size(share + share / 2, 4 * options->nursery_bytes / WORD_BYTES);
    size_t worthwhile = max_size(heap->pace.marking_words * HEADROOM_PER_WORK, share / 4);
    return max_size(min_size(max_size(share, small_share), worthwhile), least_headroom(heap));
}

static size_t choose_headroom(const struct memgc_heap *heap, size_t live_words)
{
    size_t headroom = base_headroom(heap);
    /* When the live data dips, memory that the heap has used already is free to use again. */
    size_t held_words = heap->space.granules.held_bytes / WORD_BYTES;
    size_t vacant = excess(min_size(heap->pace.target_words, held_words), live_words);
    if (headroom > least_headroom(heap))
        headroom = max_size(headroom, min_size(vacant, 2 * headroom));

    /* Near the limit, begin early enough that the collection can finish in slices, but not so early
     * that collections run back to back. */
    size_t limit_words = (heap->options.limit_bytes - 2 * heap->nursery.bytes) / WORD_BYTES +
                         heap->major.external_words;
    size_t room = excess(limit_words, live_words);
    return min_size(headroom, max_size(room - room / 4, live_words / 8));
}

void pace_plan(struct memgc_heap *heap, size_t live_words)
{
    struct pace *pace = &heap->pace;
    size_t headroom = choose_headroom(heap, live_words);
    size_t change = excess(live_words, pace->live_words) + excess(pace->live_words, live_words);
    bool quiet = change < max_size(pace->live_words, least_headroom(heap)) / 4;
    *pace = (struct pace){
        .live_words = live_words,
        .target_words = live_words + headroom,
        .trigger_words = live_words + headroom - headroom / TRIGGER_DIVISOR,
        /* The trigger is noticed only at the next pause. */
        .spare_words = headroom + min_size(heap->nursery.budget_words, 2 * headroom),
        .debt_words = pace->debt_words,
        .quiet_cycles = quiet ? min_size(pace->quiet_cycles + 1, MAX_QUIET_CYCLES) : 0,
        .planned_at_words = heap->stats.allocated_words,
    };
}

const char *pace_cause(const struct memgc_heap *heap)
{
    const struct pace *pace = &heap->pace;
    if (old_words(heap) >= pace->trigger_words)
        return "heap growth";
    uint64_t turned_words = (heap->stats.allocated_words - pace->planned_at_words) / TURNOVER;
    size_t size_words = max_size(heap->space.object_words, least_headroom(heap));
    return turned_words >> pace->quiet_cycles >= size_words ? "allocation" : NULL;
}

/* Very large objects can grow the heap faster than slices of the usual size mark it. Slices then
 * lengthen as the heap passes its target, and at twice the headroom beyond it one pause finishes
 * the collection. */
static size_t longest_slice(const struct memgc_heap *heap, size_t usual_words)
{
    const struct pace *pace = &heap->pace;
    size_t half_headroom = (pace->target_words - pace->live_words) / 2 + 1;
    size_t halves_over = excess(old_words(heap), pace->target_words) / half_headroom;
    bool outrun = halves_over >= 4 && heap->major.grown_words >= half_headroom / 8;
    return outrun ? SIZE_MAX : usual_words * (1 + min_size(halves_over, 3));
}

size_t pace_slice_budget(struct memgc_heap *heap, bool forced)
{
    struct pace *pace = &heap->pace;
    size_t usual_words = scaled(heap, SLICE_WORDS) * world_workers(heap);
    size_t nursery_words = heap->options.nursery_bytes / WORD_BYTES;
    size_t owed_words = heap->major.grown_words * work_ratio(heap);
    bool first = heap->major.phase == MAJOR_IDLE;
    /* The minor collection before a first slice was not sized to share its pause. */
    pace->debt_words =
        first ? min_size(owed_words, usual_words / 2) : pace->debt_words + owed_words;

    if (heap->options.stress)
        return max_size(owed_words, STRESS_SLICE_WORDS);
    if (forced)
        return min_size(usual_words, nursery_words);
    /* Some work is done although none is owed, so that a collection ends if nothing is promoted. */
    size_t least_words = min_size(usual_words, nursery_words / 4) / (first ? 2 : 1);
    return max_size(min_size(pace->debt_words, longest_slice(heap, usual_words)), least_words);
}

void pace_count_work(struct pace *pace, size_t cost_words, bool marking)
{
    pace->debt_words = excess(pace->debt_words, cost_words);
    if (marking)
        pace->marking_words += cost_words;
}

size_t pace_promotion_allowance(const struct memgc_heap *heap)
{
    bool idle = heap->major.phase == MAJOR_IDLE;
    return scaled(heap, idle ? PROMOTION_WORDS : SLICE_WORDS / work_ratio(heap));
}

bool pace_slice_is_owed(const struct memgc_heap *heap)
{
    return heap->major.phase != MAJOR_IDLE &&
           heap->major.grown_words >= pace_promotion_allowance(heap) * heap->nursery.open_stripes;
}
