/* A tracker that counts every callback, and checks that each block's come in a legal order. */
#ifndef TESTS_PROFILE_LOG_H
#define TESTS_PROFILE_LOG_H

#include "tests/gc/support.h"

#include <memgc/profile.h>

enum callback { ALLOC_MINOR, ALLOC_MAJOR, PROMOTE, DEALLOC_MINOR, DEALLOC_MAJOR, CALLBACKS };

struct log {
    atomic_ulong calls[CALLBACKS];
    atomic_ulong samples;
    struct memgc_profile *profile;
    /* Optional. Runs inside each callback, and returns false to decline. `allocation` is NULL in
     * all but the allocation callbacks. */
    bool (*hook)(struct log *log, enum callback callback,
                 const struct memgc_allocation *allocation);
};

struct memgc_tracker log_tracker(struct log *log, double rate);
void log_start(struct log *log, double rate);
unsigned long log_calls(struct log *log);

/* Every block that was allocated has died exactly once. */
void assert_balanced(struct log *log);

#endif
