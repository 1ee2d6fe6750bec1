/* The profiler behind <memgc/profile.h>.
 *
 * A tracked block notes what has happened to it, and what its callbacks have been told. While the
 * two differ, one thread has claimed it: the allocating thread at first, and later the leader of
 * the pause that brought the news. That thread runs callbacks until they are level, so a block has
 * one callback at a time, in order. Only the claimant and pauses touch a block, so it needs no
 * lock.
 */
#ifndef RUNTIME_GC_PROFILE_PROFILE_H
#define RUNTIME_GC_PROFILE_PROFILE_H

#include "base/geometric.h"
#include "runtime/gc/profile/sampled_object.h"
#include "runtime/gc/slab.h"
#include "runtime/gc/stack.h"

struct mutator;

struct tracked_queue {
    struct tracked *first, *last;
};

struct profiles {
    struct memgc_profile *sampling; /* changed only in pauses */
    struct tracked_queue orphans;   /* due, but their thread has gone */
    struct slab profile_records, tracked_records;
};

struct profile_thread {
    struct geometric sampler;
    struct tracked_queue due;
    struct tracked *running;
    struct stack frames; /* the stacks of the due allocation callbacks */
};

/* Starts the mutator's sampler at the heap's current rate. */
void profile_join(struct mutator *mutator);
/* With the heap's lock. */
void profile_leave(struct mutator *mutator);

/* Leaves an allocation callback due if the block is sampled. */
void profile_sample(struct mutator *self, const struct sampled_block *block);
/* Runs the callbacks of the first block that is due. */
void profile_run_next(struct mutator *self);

void profile_adopt_orphans(struct mutator *leader);
void profiles_free(struct profiles *profiles);

#endif
