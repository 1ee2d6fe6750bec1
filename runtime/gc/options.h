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

/* Copies a struct that begins with its size, and that a program may know in an older or a newer
 * form. Returns false if it is shorter than `first_bytes`, the size of its first form, or if it
 * sets members that this release lacks. */
bool options_copy(void *to, size_t to_bytes, const void *from, size_t first_bytes);

#endif
