/* Each thread has two samplers: one for the program's own profile, and one for the sink and the
 * `sample` probe. The collector counts down only the shorter of their gaps. */
#ifndef RUNTIME_GC_PROFILE_SAMPLERS_H
#define RUNTIME_GC_PROFILE_SAMPLERS_H

#include "runtime/gc/mutator.h"
#include "runtime/source/source.h"

struct tracked_queue {
    struct tracked *first, *last;
};

struct heap_observer {
    struct memgc_profile *sampling; /* changed only in pauses */
    struct tracked_queue orphans;   /* due, but their thread has gone */
    struct slab profiles, tracked;

    struct source source;
    atomic_uint_fast64_t path_requests; /* that have been answered */
    struct slab recorded;
};

struct thread_observer {
    uint64_t given_gap_words; /* the mutator's `gap_words`, as of the last samplers_sync() */
    uint64_t last_poll_ns;
    struct geometric recording, profile;
    struct tracked_queue due;
    struct tracked *running;
    struct word_stack frames; /* the stacks of the due allocation callbacks */
};

/* Passes the words that the collector has counted to the samplers, and gives it their next gap.
 * Call it before and after any change to a sampler or to `in_callback`. */
void samplers_sync(struct mutator *mutator);

static inline size_t sampled_object_requested_words(const struct sampled_object *sampled)
{
    return sampled->words - (sampled->source == MEMGC_SOURCE_HEAP);
}

/* Starts the thread's sampler afresh, at the rate of the heap's profile. */
void profile_restart(struct mutator *mutator);
/* Leaves an allocation callback due if the object is sampled. */
void profile_sample(struct mutator *self, const struct sampled_object *sampled);

struct recorded_object {
    struct object_watch watch;
    sink_token token; /* 0 if only a tracer follows the object */
    bool promotable;
    bool has_address; /* the `sample` probe gave it, since the object was born where it stays */
};

extern const struct object_watch_callbacks recorded_objects_callbacks;

/* Starts the thread's sampler afresh, at the rate that is wanted now. */
void recorded_objects_restart(struct mutator *mutator);
void recorded_objects_sample(struct mutator *self, const struct sampled_object *sampled);

#endif
