#include "runtime/gc/profile/samplers.h"

const size_t observer_heap_bytes = sizeof(struct heap_observer);
const size_t observer_thread_bytes = sizeof(struct thread_observer);

static void give_gap(struct mutator *mutator)
{
    struct thread_observer *thread = mutator->observer;
    uint64_t profile_gap = mutator->in_callback ? GEOMETRIC_NEVER : thread->profile.gap_words;
    thread->given_gap_words = min_size(thread->recording.gap_words, profile_gap);
    mutator->gap_words = thread->given_gap_words;
}

void samplers_sync(struct mutator *mutator)
{
    struct thread_observer *thread = mutator->observer;
    mutator_count_allocated(mutator);
    uint64_t words = thread->given_gap_words - mutator->gap_words;
    thread->recording.gap_words -= words;
    if (!mutator->in_callback)
        thread->profile.gap_words -= words;
    give_gap(mutator);
}

void observer_thread_started(struct mutator *self)
{
    recorded_objects_restart(self);
    profile_restart(self);
}

void observer_sample(struct mutator *self, const struct sampled_object *sampled)
{
    samplers_sync(self);
    recorded_objects_sample(self, sampled);
    profile_sample(self, sampled);
    give_gap(self);
}
