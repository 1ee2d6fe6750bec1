/* Asks the allocator how much memory it holds, and how much of that is free. */
#ifndef RUNTIME_ADAPTERS_MALLOC_USAGE_H
#define RUNTIME_ADAPTERS_MALLOC_USAGE_H

#include "runtime/sink.h"

/* Called once, at start-up. */
void usage_start(void);

/* Returns false if the allocator does not say. This takes the allocator's locks, so the thread must
 * not be inside it. That rules out the time of exit(), which signal handlers often call. */
bool usage_read(struct sink_usage *usage);

#endif
