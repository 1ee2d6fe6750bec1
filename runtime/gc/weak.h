/* Weak references. Each is on one list at most, linked through a word that is not traced.
 *
 * A collection deals with them in two steps. Targets are updated before finalisers revive anything,
 * and dead references are dropped afterwards, since a revived object may hold one.
 */
#ifndef RUNTIME_GC_WEAK_H
#define RUNTIME_GC_WEAK_H

#include "base/word_table.h"
#include "runtime/gc/mark_steps.h"

#include <stdatomic.h>

struct memgc_weak {
    void *target; /* a value, with its tag */
    struct memgc_weak *next;
};

struct weaks {
    struct memgc_weak *young; /* made since the last minor collection */
    struct memgc_weak *old;
    struct memgc_weak **cursor;  /* into `old`, while targets are cleared */
    struct memgc_weak *unmarked; /* with a live target; dead, unless a finaliser revives it */

    /* See ephemeron.h. */
    bool any_ephemerons;       /* have ever been made */
    struct word_table waiting; /* from an unmarked key to the first ephemeron that has it */
    atomic_uint mark_order; /* orders a worker that marks a key with one that marks its ephemeron */
};

/* Fills in a new weak reference, and puts it on the young list. */
void weak_register(struct memgc_heap *heap, struct memgc_weak *weak, void *target);

/* Whether the target is dead, though the reference has not yet had its turn to be cleared. */
bool weak_target_is_dead(const struct memgc_heap *heap, const struct memgc_weak *weak);

/* Returns a value that was read from a weak reference or an ephemeron, and shades it, so that it
 * survives the marking under way. */
void *weak_keep_alive(struct mutator *self, void *value);

void weaks_update_young(struct memgc_heap *heap);
void weaks_drop_young(struct memgc_heap *heap);

/* Each advances a mark step, and returns whether it is done. */
bool weaks_clear_some(struct memgc_heap *heap, struct quota *quota);
bool weaks_drop_some(struct memgc_heap *heap, struct quota *quota);

#endif
