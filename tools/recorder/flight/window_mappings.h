/* Which of a trace's mappings go into a flight recorder's window: those that were still there when
 * it began, each with its last change from before then. They keep their numbers. */
#ifndef TOOLS_RECORDER_FLIGHT_WINDOW_MAPPINGS_H
#define TOOLS_RECORDER_FLIGHT_WINDOW_MAPPINGS_H

#include "base/geometric.h"
#include "tools/support/map.h"

#include <memgc/trace.h>

/* Zeros are none. A position is the index of an event in the old trace. */
struct window_mappings {
    struct window_mapping {
        uint64_t thread;
        uint64_t end;         /* the position where the last of it went, or UINT64_MAX */
        uint64_t last_change; /* a position, or 0 */
        bool is_kept;         /* in the present copy */
    } * items;
    size_t count, capacity;
    struct map by_number;           /* an index plus one */
    struct word_table next_changes; /* from the position of a change to that of the next */
};

/* Both take the events of either kind, in order. The first returns the mapping, or NULL. The second
 * says whether the event belongs in a copy whose recent part begins at `start`, and thins its
 * samples. */
const struct window_mapping *window_mappings_survey(struct window_mappings *mappings,
                                                    uint64_t position,
                                                    const struct memgc_trace_event *event);
bool window_mappings_keep(struct window_mappings *mappings, uint64_t position, uint64_t start,
                          struct geometric *thinner, struct memgc_trace_event *event);

/* How many the last copy kept. */
size_t window_mappings_kept(const struct window_mappings *mappings);
void window_mappings_free(struct window_mappings *mappings);

#endif
