/* Memory and pauses over time, in a fixed number of points.
 *
 * A trace's length is known only at its end, so a point starts out covering one microsecond, and
 * neighbours merge whenever time runs past the last.
 */
#ifndef TOOLS_FORMATS_TIMELINE_H
#define TOOLS_FORMATS_TIMELINE_H

#include <memgc/trace.h>

enum { TIMELINE_POINTS = 1024, TIMELINE_PAUSE_KINDS = MEMGC_TRACE_PAUSE_MAJOR + 1 };

enum timeline_level { TIMELINE_LIVE, TIMELINE_RSS, TIMELINE_LEVELS };

struct timeline_pauses {
    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
};

struct timeline_point {
    double highest[TIMELINE_LEVELS];
    struct timeline_pauses pauses[TIMELINE_PAUSE_KINDS]; /* that began in it */
};

/* A zeroed struct is an empty one. */
struct timeline {
    unsigned shift; /* a point covers 2^shift microseconds */
    uint64_t end_us;
    double levels[TIMELINE_LEVELS]; /* at end_us */
    uint64_t rss_read_us;
    struct timeline_point points[TIMELINE_POINTS];
};

/* Moves the end to a time, unless it is already later, and sets live bytes from there on. */
void timeline_advance(struct timeline *timeline, uint64_t time_us, double live_bytes);
/* Adds a reading at the end. RSS is read only now and then, so a line joins it to the last. */
void timeline_read_rss(struct timeline *timeline, double bytes);
void timeline_add_pause(struct timeline *timeline, uint64_t start_us,
                        enum memgc_trace_pause_kind kind, uint64_t duration_ns);
/* Extends the shorter to the end of the longer, and adds `part` to `sum` point by point. */
void timeline_add(struct timeline *sum, struct timeline *part);

static inline size_t timeline_point_count(const struct timeline *timeline)
{
    return (timeline->end_us >> timeline->shift) + 1;
}

#endif
