#include "runtime/gc/chores.h"

#include "runtime/gc/ephemeron.h"
#include "runtime/gc/mark.h"
#include "runtime/gc/mutator.h"

/* An entry of a list is found through the one before it, which costs as much as marking a small
 * object. */
enum { ENTRY_COST_WORDS = 6 };

void chores_begin(struct memgc_heap *heap)
{
    struct memgc_visitor shader = mark_visitor(heap);
    /* Growing step by step would copy deep roots several times. If this fails, it still can. */
    stack_reserve(&heap->workers[0].grey, atomic_load(&heap->roots.minor_slots));
    roots_begin_marking(heap, &shader);
    heap->chore = CHORE_SHADE_HANDLES;
}

static void prepare(struct memgc_heap *heap)
{
    if (heap->chore == CHORE_INDEX_EPHEMERONS) {
        heap->weaks.cursor = &heap->weaks.old;
    } else if (heap->chore == CHORE_CLEAR_WEAKS) {
        word_table_clear(&heap->weaks.waiting);
        /* These roots cost each marking what objects do, and so earn headroom as they do. */
        heap->major.reachable_words =
            atomic_load(&heap->major.marked_words) + heap->roots.sliced_words;
        heap->weaks.cursor = &heap->weaks.old;
    } else if (heap->chore == CHORE_CHOOSE_FINALIZERS) {
        heap->finalizers.cursor = &heap->finalizers.old;
    } else if (heap->chore == CHORE_COUNT_REACHABLE || heap->chore == CHORE_SWEEP_WATCHES) {
        heap->watches.cursor = &heap->watches.old;
    }
}

/* Returns whether the chore has nothing left. */
static bool step(struct mutator *leader, struct quota *quota)
{
    struct memgc_heap *heap = leader->heap;
    struct memgc_visitor shader = mark_visitor(heap);
    switch (heap->chore) {
    case CHORE_SHADE_HANDLES:
        return handles_shade_some(heap, &shader, quota);
    case CHORE_SHADE_SLEEPING_SCANNERS:
        return scanners_shade_some(heap, &shader, quota);
    case CHORE_INDEX_EPHEMERONS:
        return ephemerons_index_some(heap, &shader, quota);
    case CHORE_CLEAR_WEAKS:
        return weaks_clear_some(heap, quota);
    case CHORE_COUNT_REACHABLE:
        return external_count_some(heap, quota);
    case CHORE_CHOOSE_FINALIZERS:
        return finalizers_choose_some(heap, quota);
    case CHORE_REVIVE:
        return finalizers_revive_some(leader, &shader, quota);
    case CHORE_DROP_WEAKS:
        return weaks_drop_some(heap, quota);
    case CHORE_SWEEP_WATCHES:
        return watches_sweep_some(leader, quota);
    default:
        os_fatal("a collection that is not marking is asked to go on");
    }
}

size_t chores_advance(struct mutator *leader, size_t budget_words)
{
    struct memgc_heap *heap = leader->heap;
    size_t entries = budget_words / ENTRY_COST_WORDS + 1;
    struct quota quota = {entries};
    while (heap->chore != CHORE_NONE && step(leader, &quota) && mark_is_done(heap)) {
        heap->chore = (heap->chore + 1) % CHORE_END;
        prepare(heap);
    }
    return (entries - quota.left) * ENTRY_COST_WORDS;
}
