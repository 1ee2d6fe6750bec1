/* A figure over the whole of a run, in fixed memory: as the run grows, its buckets widen. */
#ifndef TOOLS_COMMANDS_TOP_HISTORY_H
#define TOOLS_COMMANDS_TOP_HISTORY_H

#include <stddef.h>
#include <stdint.h>

enum { HISTORY_BUCKETS = 2048 };

/* Start from zeros. */
struct history {
    double highest[HISTORY_BUCKETS];
    size_t count;
    unsigned shift; /* a bucket is 2^shift microseconds wide */
    double level;   /* what the figure stays at until it is next set */
};

void history_set_level(struct history *history, uint64_t time_us, double level);
/* For a figure, such as a pause, that is gone at once. */
void history_add_spike(struct history *history, uint64_t time_us, double height);

/* Fills `columns` with the highest value in each equal part of the time from 0 to `end_us`, and
 * returns the highest of all. */
double history_resample(const struct history *history, uint64_t end_us, double *columns, int count);

#endif
