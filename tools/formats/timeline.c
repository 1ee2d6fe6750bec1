#include "tools/formats/timeline.h"

#include <math.h>

static void add_pauses(struct timeline_pauses *sum, const struct timeline_pauses *part)
{
    sum->count += part->count;
    sum->total_ns += part->total_ns;
    if (part->longest_ns > sum->longest_ns)
        sum->longest_ns = part->longest_ns;
}

static void halve(struct timeline *timeline)
{
    for (size_t i = 0; i < TIMELINE_POINTS; i++) {
        struct timeline_point old = timeline->points[i];
        struct timeline_point *merged = &timeline->points[i / 2];
        timeline->points[i] = (struct timeline_point){0};
        for (int level = 0; level < TIMELINE_LEVELS; level++)
            merged->highest[level] = fmax(merged->highest[level], old.highest[level]);
        for (int kind = 0; kind < TIMELINE_PAUSE_KINDS; kind++)
            add_pauses(&merged->pauses[kind], &old.pauses[kind]);
    }
    timeline->shift++;
}

static void extend(struct timeline *timeline, uint64_t time_us)
{
    while (time_us >> timeline->shift >= TIMELINE_POINTS)
        halve(timeline);
    for (size_t i = timeline_point_count(timeline); i <= time_us >> timeline->shift; i++) {
        for (int level = 0; level < TIMELINE_LEVELS; level++)
            timeline->points[i].highest[level] = timeline->levels[level];
    }
    if (time_us > timeline->end_us)
        timeline->end_us = time_us;
}

static void set_level(struct timeline *timeline, enum timeline_level level, double bytes)
{
    double *highest = &timeline->points[timeline_point_count(timeline) - 1].highest[level];
    timeline->levels[level] = bytes;
    if (bytes > *highest)
        *highest = bytes;
}

void timeline_advance(struct timeline *timeline, uint64_t time_us, double live_bytes)
{
    extend(timeline, time_us);
    set_level(timeline, TIMELINE_LIVE, live_bytes);
}

void timeline_read_rss(struct timeline *timeline, double bytes)
{
    double before = timeline->levels[TIMELINE_RSS];
    size_t first = timeline->rss_read_us >> timeline->shift;
    size_t span = timeline_point_count(timeline) - 1 - first;
    for (size_t i = 1; before > 0 && i <= span; i++)
        timeline->points[first + i].highest[TIMELINE_RSS] = before + (bytes - before) * i / span;
    timeline->rss_read_us = timeline->end_us;
    set_level(timeline, TIMELINE_RSS, bytes);
}

void timeline_add_pause(struct timeline *timeline, uint64_t start_us,
                        enum memgc_trace_pause_kind kind, uint64_t duration_ns)
{
    if (start_us > timeline->end_us)
        start_us = timeline->end_us;
    add_pauses(&timeline->points[start_us >> timeline->shift].pauses[kind],
               &(struct timeline_pauses){1, duration_ns, duration_ns});
}

/* What was live at the end of a trace stays live in the sum, as it does in a report. Its RSS ends
 * with it. */
void timeline_add(struct timeline *sum, struct timeline *part)
{
    part->levels[TIMELINE_RSS] = 0;
    extend(sum, part->end_us);
    extend(part, sum->end_us);
    sum->levels[TIMELINE_LIVE] += part->levels[TIMELINE_LIVE];
    for (size_t i = 0; i < TIMELINE_POINTS; i++) {
        for (int level = 0; level < TIMELINE_LEVELS; level++)
            sum->points[i].highest[level] += part->points[i].highest[level];
        for (int kind = 0; kind < TIMELINE_PAUSE_KINDS; kind++)
            add_pauses(&sum->points[i].pauses[kind], &part->points[i].pauses[kind]);
    }
}
