#include "tools/commands/top/history.h"

#include <math.h>

static void widen(struct history *history)
{
    for (size_t i = 0; i < history->count; i++) {
        double value = history->highest[i];
        history->highest[i / 2] = i % 2 == 0 ? value : fmax(value, history->highest[i / 2]);
    }
    history->count = (history->count + 1) / 2;
    history->shift++;
}

void history_add_spike(struct history *history, uint64_t time_us, double height)
{
    while (time_us >> history->shift >= HISTORY_BUCKETS)
        widen(history);
    size_t bucket = time_us >> history->shift;
    while (history->count <= bucket)
        history->highest[history->count++] = history->level;
    history->highest[bucket] = fmax(history->highest[bucket], height);
}

void history_set_level(struct history *history, uint64_t time_us, double level)
{
    history_add_spike(history, time_us, level);
    history->level = level;
}

double history_resample(const struct history *history, uint64_t end_us, double *columns, int count)
{
    double buckets_per_column = (double)((end_us >> history->shift) + 1) / count;
    double highest = 0;
    for (int column = 0; column < count; column++) {
        size_t first = (size_t)(column * buckets_per_column);
        size_t end = (size_t)round((column + 1) * buckets_per_column);
        end = end > first ? end : first + 1;

        columns[column] = end > history->count ? history->level : 0;
        for (size_t i = first; i < end && i < history->count; i++)
            columns[column] = fmax(columns[column], history->highest[i]);
        highest = fmax(highest, columns[column]);
    }
    return highest;
}
