/* Turns a file's locations into frames, and its stacks into nodes of the tree. */
#ifndef TOOLS_ANALYSIS_NAMING_H
#define TOOLS_ANALYSIS_NAMING_H

#include "tools/analysis/analysis.h"

struct naming;

/* `warn` is told why a module gets no names. */
struct naming *naming_create(struct stacks *stacks, const struct filter *filter,
                             enum analysis_depth depth,
                             void (*warn)(void *context, const char *message), void *context);
void naming_destroy(struct naming *naming);
/* Forgets the last file's locations. */
void naming_end_file(struct naming *naming);

/* One of these two must see every allocation and every CPU sample, since each stack is given by
 * how it differs from the last. The first returns STACK_ROOT if the filter rejects the stack. */
stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event);
void naming_skip_stack(struct naming *naming, const struct memgc_trace_event *event);

#endif
