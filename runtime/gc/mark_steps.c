#include "runtime/gc/mark_steps.h"

#include "runtime/gc/ephemeron.h"
#include "runtime/gc/mark.h"

/* An entry of a list is found through the one before it, which costs as much as marking a small
 * object. */
enum { ENTRY_COST_WORDS = 6 };

void mark_steps_begin(struct memgc_heap *heap)
{
    struct memgc_visitor shader = mark_visitor(heap);
    /* Reserve room for all the roots at once, as growing by doubling would copy them several times.
     * A failure is harmless: the stack then grows on demand. */
    word_stack_reserve(&heap->workers[0].grey, atomic_load(&heap->roots.minor_slots));
    roots_begin_marking(heap, &shader);
    heap->mark_step = MARK_STEP_SHADE_HANDLES;
}

static void prepare(struct memgc_heap *heap)
{
    if (heap->mark_step == MARK_STEP_INDEX_EPHEMERONS) {
        heap->weaks.cursor = &heap->weaks.old;
    } else if (heap->mark_step == MARK_STEP_CLEAR_WEAKS) {
        word_table_clear(&heap->weaks.waiting);
        /* Handles and dormant scanners cost marking time as objects do, so they count toward the
         * size from which the headroom is computed. */
        heap->major.reachable_words =
            atomic_load(&heap->major.marked_words) + heap->roots.sliced_words;
        heap->weaks.cursor = &heap->weaks.old;
    } else if (heap->mark_step == MARK_STEP_CHOOSE_FINALIZERS) {
        heap->finalizers.cursor = &heap->finalizers.old;
    } else if (heap->mark_step == MARK_STEP_COUNT_REACHABLE ||
               heap->mark_step == MARK_STEP_SWEEP_WATCHES) {
        heap->watches.cursor = &heap->watches.old;
    }
}

/* Returns whether the current step has nothing left to do. */
static bool advance_step(struct mutator *leader, struct quota *quota)
{
    struct memgc_heap *heap = leader->heap;
    struct memgc_visitor shader = mark_visitor(heap);
    switch (heap->mark_step) {
    case MARK_STEP_SHADE_HANDLES:
        return handles_shade_some(heap, &shader, quota);
    case MARK_STEP_SHADE_SLEEPING_SCANNERS:
        return scanners_shade_some(heap, &shader, quota);
    case MARK_STEP_INDEX_EPHEMERONS:
        return ephemerons_index_some(heap, &shader, quota);
    case MARK_STEP_CLEAR_WEAKS:
        return weaks_clear_some(heap, quota);
    case MARK_STEP_COUNT_REACHABLE:
        return external_count_some(heap, quota);
    case MARK_STEP_CHOOSE_FINALIZERS:
        return finalizers_choose_some(heap, quota);
    case MARK_STEP_REVIVE:
        return finalizers_revive_some(leader, &shader, quota);
    case MARK_STEP_DROP_WEAKS:
        return weaks_drop_some(heap, quota);
    case MARK_STEP_SWEEP_WATCHES:
        return object_watches_sweep_some(leader, quota);
    default:
        os_fatal("a collection that is not marking is asked to go on");
    }
}

size_t mark_steps_advance(struct mutator *leader, size_t budget_words)
{
    struct memgc_heap *heap = leader->heap;
    size_t entries = budget_words / ENTRY_COST_WORDS + 1;
    struct quota quota = {entries};
    while (heap->mark_step != MARK_STEP_NONE && advance_step(leader, &quota) &&
           mark_is_done(heap)) {
        heap->mark_step = (heap->mark_step + 1) % MARK_STEP_END;
        prepare(heap);
    }
    return (entries - quota.left) * ENTRY_COST_WORDS;
}
