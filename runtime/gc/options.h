/* A heap's settings: the defaults, then the program's options, then the environment. */
#ifndef RUNTIME_GC_OPTIONS_H
#define RUNTIME_GC_OPTIONS_H

#include <memgc/heap.h>

#include <stdbool.h>

enum { OPTIONS_NURSERY_BYTES = 8 << 20 }; /* the default */

struct options {
    size_t nursery_bytes;
    size_t limit_bytes; /* SIZE_MAX if there is none */
    unsigned growth_percent;
    unsigned workers;
    bool verify;
    bool stress;
    bool print_stats;
    void (*listener)(const struct memgc_event *event, void *context);
    void *listener_context;
};

/* Returns 0, or -EINVAL with memgc_error() set. `given` may be NULL. */
int options_resolve(const struct memgc_options *given, struct options *options);

#endif
