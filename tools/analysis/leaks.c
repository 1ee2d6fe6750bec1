/* Each group's live bytes are taken at up to INSTANTS evenly spaced instants of the run.
 *
 * The first quarter of the run is taken for warm-up. A group is a suspect if it has grown since the
 * second quarter by more than sampling can explain, and its floor has risen through both of the
 * last two. Floors are what tell a leak from garbage that piles up between collections.
 */
#include "tools/analysis/leaks.h"

#include "tools/analysis/series.h"
#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum { INSTANTS = 64, LEAST_INSTANTS = 8 };

/* In standard deviations. It is strict because every group of a trace is put to the test. */
#define SIGNIFICANCE 3.0
/* The least part of the growth that each of the last two quarters must have. */
#define STEADINESS 0.1

/* One group's blocks in the present file. Point k of a series ends at instant k + 1. */
struct flow {
    double initial_bytes; /* live at instant 0, the start of the window */
    struct series came;
    struct series went;
    double sample_variance; /* per byte */
    /* The bytes that a collector has freed since allocation number `swept_after`, less those known
     * to have been reachable. If none follows, they were garbage for an unknown time: no growth. */
    uint64_t swept_after;
    double swept_bytes;
};

struct group_growth {
    struct flow flow;
    struct weight growth; /* over the files in which the group is a suspect */
    double bytes_per_second;
};

struct leaks {
    const struct file_summary *file;
    struct groups *groups;
    struct group_growth *by_group;
    size_t capacity;
    unsigned shift; /* instant k is at k << shift microseconds into the window */
};

/* The first instant that is not before this time in the window. */
static size_t instant_after(const struct leaks *leaks, uint64_t us)
{
    return us ? ((us - 1) >> leaks->shift) + 1 : 0;
}

static void reach(struct leaks *leaks, uint64_t us)
{
    if (us)
        leaks->shift = series_fit(leaks->shift, INSTANTS, us - 1);
}

/* Gives both series a point for each instant, at the present spacing. */
static void align(const struct leaks *leaks, struct flow *flow)
{
    if (flow->came.points && flow->came.shift == leaks->shift)
        return;
    flow->came.limit = flow->went.limit = INSTANTS;
    series_extend(&flow->came, ((uint64_t)INSTANTS << leaks->shift) - 1);
    series_extend(&flow->went, ((uint64_t)INSTANTS << leaks->shift) - 1);
}

static void block_ended(void *context, const struct block *block)
{
    struct leaks *leaks = context;
    bool young = block->heap == MEMGC_TRACE_MINOR && !block->promoted;
    if (block->unreachable || (young && !block->reached) || block->weight.bytes == 0)
        return;
    uint64_t born_us = file_window_time(leaks->file, block->born_us);
    uint64_t end_us = file_window_time(leaks->file, block->end_us);
    reach(leaks, end_us);
    if (block->died && instant_after(leaks, born_us) == instant_after(leaks, end_us))
        return;

    group_id id = groups_of_row(leaks->groups, block->row);
    if (id >= leaks->capacity)
        leaks->by_group =
            must_grow(leaks->by_group, &leaks->capacity, id + 1, sizeof *leaks->by_group);
    struct flow *flow = &leaks->by_group[id].flow;
    align(leaks, flow);
    flow->sample_variance = block->weight.variance / block->weight.bytes;
    if (born_us)
        series_record(&flow->came, born_us - 1, block->weight.bytes);
    else
        flow->initial_bytes += block->weight.bytes;
    if (!block->died)
        return;
    series_record(&flow->went, end_us - 1, block->weight.bytes);
    if (block->heap != MEMGC_TRACE_EXTERNAL && !block->reached) {
        if (flow->swept_after != leaks->file->allocations)
            flow->swept_bytes = 0;
        flow->swept_after = leaks->file->allocations;
        flow->swept_bytes += block->weight.bytes;
    }
}

static double floor_of(const double *live, size_t first, size_t last)
{
    double least = live[first];
    for (size_t k = first; k <= last; k++)
        least = fmin(least, live[k]);
    return least;
}

/* Returns false unless the flow, up to instant `last`, is that of a leak. Its growth is that since
 * the middle of the second quarter. */
static bool measure_growth(const struct leaks *leaks, struct flow *flow, size_t last,
                           struct weight *growth)
{
    align(leaks, flow);
    const double *came = flow->came.points;
    const double *went = flow->went.points;
    double live[INSTANTS + 1] = {flow->initial_bytes};
    double turnover = 0;
    double before = 0;
    const size_t quarter = last / 4;
    const size_t half = last / 2;
    for (size_t k = 1; k <= last; k++) {
        live[k] = live[k - 1] + came[k - 1] - went[k - 1];
        if (k > quarter)
            turnover += came[k - 1] + went[k - 1];
        if (k >= quarter && k <= half)
            before += live[k] / (double)(half - quarter + 1);
    }

    double third_floor = floor_of(live, half, last - quarter);
    double fourth_floor = floor_of(live, last - quarter, last);
    double end =
        live[last] - (flow->swept_after == leaks->file->allocations ? flow->swept_bytes : 0);
    /* A block that is live at both ends adds no error to their difference. */
    *growth = (struct weight){.bytes = end - before,
                              .variance = flow->sample_variance * fmin(turnover, end + before)};
    double step = STEADINESS * growth->bytes;
    return growth->bytes > 0 &&
           growth->bytes * growth->bytes > SIGNIFICANCE * SIGNIFICANCE * growth->variance &&
           fourth_floor - fmax(before, third_floor) >= step && end - fourth_floor >= step &&
           growth->bytes >= STEADINESS * (end - live[0]);
}

static void file_ended(void *context)
{
    struct leaks *leaks = context;
    /* The run ends at its last allocation, which leaves out a program's tidying up; but not so
     * early that a heap that was filled and then left alone seems to have grown throughout. */
    uint64_t now_us = file_window_time(leaks->file, leaks->file->now_us);
    uint64_t run_us =
        MAX(file_window_time(leaks->file, leaks->file->last_allocation_us), now_us / 2);
    reach(leaks, now_us);
    size_t last = run_us ? (run_us - 1) >> leaks->shift : 0;
    size_t twice_middle = last / 4 + last / 2; /* of the second quarter */
    double seconds = ldexp((double)last - (double)twice_middle / 2, leaks->shift) / 1e6;

    for (size_t i = 0; i < leaks->capacity; i++) {
        struct group_growth *group = &leaks->by_group[i];
        struct weight growth;
        if (group->flow.came.points && last >= LEAST_INSTANTS &&
            measure_growth(leaks, &group->flow, last, &growth)) {
            weight_add(&group->growth, &growth);
            group->bytes_per_second += growth.bytes / seconds;
        }
        series_clear(&group->flow.came);
        series_clear(&group->flow.went);
        group->flow = (struct flow){0};
    }
    leaks->shift = 0;
}

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.block_ended = block_ended, .file_ended = file_ended};
    struct leaks *leaks = must_alloc(1, sizeof *leaks);
    leaks->file = &analysis->file;
    leaks->groups = groups;
    analysis_observe(analysis, &observer, leaks);
    return leaks;
}

void leaks_destroy(struct leaks *leaks)
{
    free(leaks->by_group);
    free(leaks);
}

struct ranked *leaks_rank(const struct leaks *leaks, size_t *count)
{
    struct ranked *list = must_alloc(leaks->capacity, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < leaks->capacity; id++)
        if (leaks->by_group[id].growth.bytes > 0)
            list[(*count)++] = (struct ranked){id, leaks->by_group[id].growth};
    ranked_sort(list, *count);
    return list;
}

double leaks_bytes_per_second(const struct leaks *leaks, group_id suspect)
{
    return leaks->by_group[suspect].bytes_per_second;
}
