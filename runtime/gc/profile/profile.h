/* The profiler behind <memgc/profile.h>.
 *
 * A tracked object notes what has happened to it, and what its callbacks have been told. While they
 * have more to be told, one thread has claimed it: at first the allocating thread, and later the
 * leader of the pause that promoted or freed it. That thread runs the callbacks that are owed, so
 * they come one at a time, in order. Only it and pauses touch the record, which needs no lock.
 */
#ifndef RUNTIME_GC_PROFILE_PROFILE_H
#define RUNTIME_GC_PROFILE_PROFILE_H

#include "runtime/gc/profile/samplers.h"

/* Starts the thread's sampler afresh, at the rate of the heap's profile. */
void profile_restart(struct mutator *mutator);
/* Leaves an allocation callback due if the object is sampled. */
void profile_sample(struct mutator *self, const struct sampled_object *sampled);

#endif
