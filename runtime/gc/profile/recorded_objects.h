/* The collector as a source for the recorder and the `sample` probe.
 *
 * This has a sampler of its own and runs none of the program's code, so a program behaves the same
 * whether or not it is recorded, even if it runs a profile.
 */
#ifndef RUNTIME_GC_PROFILE_RECORDED_OBJECTS_H
#define RUNTIME_GC_PROFILE_RECORDED_OBJECTS_H

#include "base/geometric.h"
#include "runtime/gc/profile/sampled_object.h"
#include "runtime/gc/slab.h"
#include "runtime/gc/watch.h"
#include "runtime/sink.h"

#include <stdatomic.h>

struct recording {
    const struct sink *sink; /* NULL if the process has none */
    double probe_rate;
    atomic_uint_fast64_t path_requests; /* that have been answered */
    struct slab records;
};

struct recording_thread {
    struct geometric sampler;
};

struct recorded {
    struct watch watch;
    sink_token token;
    bool promotable;
};

extern const struct watcher recorded_watcher;

void recording_open(struct memgc_heap *heap);
/* Reports every recorded block as dead. No other thread is attached. */
void recording_close(struct memgc_heap *heap);

void recording_join(struct mutator *mutator);
/* At a safepoint: follows a change of rate, and answers a request for root paths. */
void recording_poll(struct mutator *self);
void recording_sample(struct mutator *self, const struct sampled_block *block);

void recording_collecting(const struct memgc_heap *heap, bool inside);
void recording_pause(struct memgc_heap *heap, const struct sink_pause *pause);

#endif
