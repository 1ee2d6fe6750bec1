/* Says where a trace's locations lie, and looks up the names that the recording could not.
 *
 * A location that the trace gives with a function and a line is never looked up, so it has the same
 * frames on every machine. Any other keeps what the trace says, unless this machine knows more.
 */
#ifndef TOOLS_ANALYSIS_LOCATOR_H
#define TOOLS_ANALYSIS_LOCATOR_H

#include "tools/symbols/symbols.h"

#include <memgc/trace.h>

struct code_address {
    const struct memgc_trace_module *module; /* NULL if unknown; lasts as long as the locator */
    uint64_t offset;                         /* 0 if unknown */
};

struct located {
    const struct memgc_trace_frame *frames; /* outermost first */
    size_t frame_count;
    struct code_address address;
    struct memgc_trace_frame storage[SYMBOLS_MAX_FRAMES];
};

/* `warn` is told why a module gets no names. */
struct locator *locator_create(void (*warn)(void *context, const char *message), void *context);
void locator_destroy(struct locator *locator);

/* Must see each file's MEMGC_TRACE_INFO, MEMGC_TRACE_MODULE and MEMGC_TRACE_FACT. */
void locator_add(struct locator *locator, const struct memgc_trace_event *event);

/* For a location of the present file. Results are not cached. */
void locator_describe(struct locator *locator, const struct memgc_trace_location *location,
                      struct located *found);

/* The address of a frame that was described as no more than "libfoo.so+0x1234", or else NULL. Valid
 * until the next description. `locator` may be NULL. */
const struct code_address *locator_unnamed(const struct locator *locator, const char *function,
                                           const char *file);
/* Lets `*to`, which is made if it is NULL, answer as `from` does for one frame. */
void locator_copy_unnamed(struct locator **to, const struct locator *from, const char *function,
                          const char *file);

#endif
