/* Names the frames that a program which recorded itself left as a module and an offset. */
#ifndef TOOLS_ANALYSIS_RESOLVER_H
#define TOOLS_ANALYSIS_RESOLVER_H

#include <memgc/trace.h>

struct resolver;

/* `warn` is told why a module gets no names. */
struct resolver *resolver_create(void (*warn)(void *context, const char *message), void *context);
void resolver_destroy(struct resolver *resolver);

/* The location's frames, outermost first, which last until the next call. Nothing is cached. */
const struct memgc_trace_frame *resolver_frames(struct resolver *resolver,
                                                const struct memgc_trace_location *location,
                                                size_t *count);

#endif
