/* A heap's settings: the defaults, then the program's options, then the environment. */
#ifndef RUNTIME_GC_OPTIONS_H
#define RUNTIME_GC_OPTIONS_H

#include "runtime/gc/values.h"

#include <memgc/heap.h>

#include <stdbool.h>

/* By default the nursery grows with the heap, from the first size to the second. */
enum { OPTIONS_LEAST_NURSERY_BYTES = 4 << 20, OPTIONS_NURSERY_BYTES = 8 << 20 };

enum { OPTIONS_DEEP_NURSERY_BYTES = 64 << 20 };

struct options {
    size_t nursery_bytes;
    size_t least_nursery_bytes;
    size_t deep_nursery_bytes;   /* for all threads together, when they have very many roots */
    size_t least_headroom_bytes; /* for each thread that is filling the old space */
    size_t limit_bytes;          /* SIZE_MAX if there is none */
    unsigned growth_percent;
    unsigned workers;
    struct values values;
    bool verify;
    bool stress;
    bool conservative;
    bool compact;
    bool print_stats;
    void (*listener)(const struct memgc_event *event, void *context);
    void *listener_context;
};

/* Returns 0, or -EINVAL with memgc_error() set. `given` may be NULL. */
int options_resolve(const struct memgc_options *given, struct options *options);

#endif
