/* The collector as a source for the sink and the `sample` probe.
 *
 * This has a sampler of its own and runs none of the program's code, so a program behaves the same
 * whether or not it is recorded, even if it runs a profile.
 */
#ifndef RUNTIME_GC_PROFILE_RECORDED_OBJECTS_H
#define RUNTIME_GC_PROFILE_RECORDED_OBJECTS_H

#include "runtime/gc/profile/samplers.h"

struct recorded_object {
    struct watch watch;
    sink_token token;
    bool promotable;
};

extern const struct watcher recorded_objects_watcher;

/* Starts the thread's sampler afresh, at the rate that is wanted now. */
void recorded_objects_restart(struct mutator *mutator);
void recorded_objects_sample(struct mutator *self, const struct sampled_object *sampled);

#endif
