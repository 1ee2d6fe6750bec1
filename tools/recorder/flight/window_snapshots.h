/* Chooses the snapshots from before a window that its copy keeps.
 *
 * The last of each heap is kept whole. Of the others only the tallies are kept, as far as they fit
 * in a part of the trace: the first snapshot's, for a comparison, and then the latest.
 */
#ifndef TOOLS_RECORDER_FLIGHT_WINDOW_SNAPSHOTS_H
#define TOOLS_RECORDER_FLIGHT_WINDOW_SNAPSHOTS_H

#include <memgc/trace.h>

/* Zeros are an empty one. A position is the index of an event in the old trace. */
struct window_snapshots {
    struct surveyed_snapshot *items; /* in order */
    size_t count, capacity;

    /* The state of a copy. */
    size_t next;
    size_t open_count;
    bool keeps_paths, keeps_tallies; /* of the latest to begin */
};

/* Each takes the events that begin and end snapshots, their paths and their tallies. */
void window_snapshots_survey(struct window_snapshots *snapshots, uint64_t position,
                             const struct memgc_trace_event *event);
bool window_snapshots_keep(struct window_snapshots *snapshots, uint64_t position, bool is_recent,
                           const struct memgc_trace_event *event);

void window_snapshots_begin_copy(struct window_snapshots *snapshots, uint64_t trace_bytes);
void window_snapshots_free(struct window_snapshots *snapshots);

#endif
