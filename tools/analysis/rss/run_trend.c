#include "tools/analysis/rss/run_trend.h"

#include <math.h>

enum { LEAST_MORE_PROCESSES = 2 };

static void lower_floor(struct run_level *floor, const struct run_level *level)
{
    if (!floor->is_known)
        *floor = *level;
    floor->bytes = fmin(floor->bytes, level->bytes);
    floor->processes = fmin(floor->processes, level->processes);
}

void run_trend_add(struct run_trend *trend, const struct footprint *sum, uint64_t from_us,
                   uint64_t to_us)
{
    uint64_t warm_us = trend->end_us / WARM_UP_PARTS, third_us = (trend->end_us - warm_us) / 3;
    if (to_us <= warm_us || from_us >= trend->end_us)
        return;
    const double *parts = sum->parts;
    trend->last = (struct run_level){
        .is_known = true,
        .bytes = parts[FOOT_ANONYMOUS] - (parts[FOOT_OWN] - parts[FOOT_POOL]),
        .processes = parts[FOOT_PROCESSES],
    };
    if (from_us <= warm_us + third_us)
        lower_floor(&trend->early, &trend->last);
    if (to_us > trend->end_us - third_us)
        lower_floor(&trend->late, &trend->last);
    if (from_us <= trend->end_us / 3 * 2)
        trend->two_thirds_bytes = trend->last.bytes;
    if (from_us <= trend->end_us / 8 * 7)
        trend->seven_eighths_bytes = trend->last.bytes;

    if (parts[FOOT_COUNTED] < parts[FOOT_PROCESSES])
        return;
    if (!trend->has_shared)
        trend->first_shared_bytes = parts[FOOT_SHARED];
    trend->has_shared = true;
    trend->last_shared_bytes = parts[FOOT_SHARED];
}

/* From the floor of the first third to that of the last, a steady rise shows two thirds of itself.
 * Any more at the last reading is a process that comes and goes. */
static double rise(double early, double late, double last)
{
    return fmax(fmin(last - early, 1.5 * (late - early)), 0);
}

struct run_growth run_trend_growth(const struct run_trend *trend)
{
    const struct run_level *early = &trend->early, *late = &trend->late, *last = &trend->last;
    if (!early->is_known || !late->is_known)
        return (struct run_growth){0};
    bool has_more = late->processes - early->processes >= LEAST_MORE_PROCESSES;
    return (struct run_growth){
        .bytes = rise(early->bytes, late->bytes, last->bytes),
        .processes = has_more ? rise(early->processes, late->processes, last->processes) : 0,
        .copied_bytes = fmax(trend->first_shared_bytes - trend->last_shared_bytes, 0),
        .has_settled = trend->seven_eighths_bytes - trend->two_thirds_bytes <
                       (trend->seven_eighths_bytes - early->bytes) / 8,
    };
}
