/* A figure over a whole run, in fixed memory.
 *
 * A run's length is known only at its end. So a point starts out covering one microsecond, and
 * neighbours merge in pairs whenever time runs past the last point.
 */
#ifndef TOOLS_ANALYSIS_SERIES_H
#define TOOLS_ANALYSIS_SERIES_H

#include <stddef.h>
#include <stdint.h>

/* What a point holds of the values that were recorded in its time. */
enum series_kind {
    SERIES_TOTAL,
    SERIES_MAXIMUM,
    SERIES_LEVEL, /* the maximum, where each value lasts until the next, as live bytes do */
};

/* Set the first two members, and zero the rest. */
struct series {
    enum series_kind kind;
    size_t limit; /* of `count` */
    double *points;
    size_t count;
    unsigned shift; /* a point covers 2^shift microseconds */
    double level;   /* what later points start from: a SERIES_LEVEL's last value, else 0 */
};

/* The least shift, from `shift` up, at which `limit` points reach `end_us`. */
static inline unsigned series_fit(unsigned shift, size_t limit, uint64_t end_us)
{
    while (end_us >> shift >= limit)
        shift++;
    return shift;
}

/* Merges and adds points until there is one for `end_us`. */
void series_extend(struct series *series, uint64_t end_us);

static inline double series_combine(enum series_kind kind, double a, double b)
{
    return kind == SERIES_TOTAL ? a + b : b > a ? b : a;
}

static inline void series_record(struct series *series, uint64_t time_us, double value)
{
    if (time_us >> series->shift >= series->count)
        series_extend(series, time_us);
    double *point = &series->points[time_us >> series->shift];
    *point = series_combine(series->kind, *point, value);
    if (series->kind == SERIES_LEVEL)
        series->level = value;
}

/* For a level that is read only now and then: a straight line joins it to the last reading. */
void series_interpolate(struct series *series, uint64_t last_us, uint64_t time_us, double value);
/* Extends both to `end_us`, which neither has passed, and takes `part` into `sum` point by point.
 * Totals and levels add up. */
void series_overlay(struct series *sum, struct series *part, uint64_t end_us);
/* The same for a `part` that begins at `offset_us` and lasts `length_us`. It leaves that as it is.
 */
void series_add_at(struct series *sum, const struct series *part, uint64_t offset_us,
                   uint64_t length_us);
/* Fills `columns` with the highest point in each equal part of the time from 0 to `end_us`, and
 * returns the highest of all. */
double series_resample(const struct series *series, uint64_t end_us, double *columns, int count);
/* Frees the points, and leaves an empty series of the same kind. */
void series_clear(struct series *series);

#endif
