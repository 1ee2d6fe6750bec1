#include "tools/analysis/series.h"

#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>

void series_extend(struct series *series, uint64_t end_us)
{
    unsigned shift = series_fit(series->shift, series->limit, end_us);
    if (!series->points) {
        series->points = must_alloc(series->limit, sizeof *series->points);
        series->shift = shift;
    }
    double *points = series->points;
    for (; series->shift < shift; series->shift++) {
        for (size_t i = 0; i < series->count / 2; i++)
            points[i] = series_combine(series->kind, points[2 * i], points[2 * i + 1]);
        if (series->count % 2)
            points[series->count / 2] = points[series->count - 1];
        series->count = (series->count + 1) / 2;
    }
    for (size_t last = end_us >> shift; series->count <= last;)
        points[series->count++] = series->level;
}

void series_interpolate(struct series *series, uint64_t last_us, uint64_t time_us, double value)
{
    series_extend(series, time_us);
    double before = series->level;
    size_t first = last_us >> series->shift;
    size_t span = (time_us >> series->shift) - first;
    for (size_t i = 1; before > 0 && i <= span; i++)
        series->points[first + i] = before + (value - before) * i / span;
    series_record(series, time_us, value);
}

void series_overlay(struct series *sum, struct series *part, uint64_t end_us)
{
    series_extend(sum, end_us);
    series_extend(part, end_us);
    enum series_kind kind = sum->kind == SERIES_LEVEL ? SERIES_TOTAL : sum->kind;
    for (size_t i = 0; i < sum->count; i++)
        sum->points[i] = series_combine(kind, sum->points[i], part->points[i]);
    sum->level += part->level;
}

void series_add_at(struct series *sum, const struct series *part, uint64_t offset_us,
                   uint64_t length_us)
{
    uint64_t end_us = length_us < UINT64_MAX - offset_us ? offset_us + length_us : UINT64_MAX;
    series_extend(sum, end_us);
    size_t first = offset_us >> sum->shift, count = (end_us >> sum->shift) - first + 1;
    double *columns = must_alloc(count, sizeof *columns);
    series_resample(part, length_us, columns, (int)count);
    enum series_kind kind = sum->kind == SERIES_LEVEL ? SERIES_TOTAL : sum->kind;
    for (size_t i = 0; i < count; i++)
        sum->points[first + i] = series_combine(kind, sum->points[first + i], columns[i]);
    free(columns);
}

double series_resample(const struct series *series, uint64_t end_us, double *columns, int count)
{
    double points_per_column = (double)((end_us >> series->shift) + 1) / count;
    double highest = 0;
    for (int column = 0; column < count; column++) {
        size_t first = (size_t)(column * points_per_column);
        size_t end = (size_t)round((column + 1) * points_per_column);
        end = end > first ? end : first + 1;

        columns[column] = end > series->count ? series->level : 0;
        for (size_t i = first; i < end && i < series->count; i++)
            columns[column] = fmax(columns[column], series->points[i]);
        highest = fmax(highest, columns[column]);
    }
    return highest;
}

void series_clear(struct series *series)
{
    free(series->points);
    *series = (struct series){.kind = series->kind, .limit = series->limit};
}
