/* Each group's live bytes are taken at evenly spaced instants of the run. The spacing doubles as
 * the run goes on, so that there are never more than INSTANTS.
 *
 * The first quarter of the run is taken for warm-up. A group is a suspect if it has grown since the
 * second quarter by more than sampling can explain, and its floor has risen through both of the
 * last two. Floors are what tell a leak from garbage that piles up between collections.
 */
#include "tools/commands/report/leaks.h"

#include "tools/commands/view/view.h"
#include "tools/support/memory.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { INSTANTS = 64, LEAST_INSTANTS = 8 };

/* In standard deviations. It is strict because every group of a trace is put to the test. */
#define SIGNIFICANCE 3.0
/* The least part of the growth that each of the last two quarters must have. */
#define STEADINESS 0.1

/* The bytes that came and went just before each instant. */
struct series {
    double came[INSTANTS + 1];
    double went[INSTANTS + 1];
    double sample_variance; /* per byte */
    /* What a collector has freed since the allocation with this number, unless it was known to be
     * reachable. It was garbage for some time before, and no one can say how long. */
    uint64_t swept_after;
    double swept_bytes;
};

struct group_growth {
    struct series *series; /* of the present file; NULL until a block spans an instant */
    struct weight growth;  /* over the files in which the group is a suspect */
    double bytes_per_second;
};

struct leaks {
    const struct analysis *analysis;
    struct groups *groups;
    struct group_growth *by_group;
    size_t capacity;
    int spacing_bits; /* instant k is at k << spacing_bits microseconds into the window */
};

static uint64_t into_window(const struct leaks *leaks, uint64_t time_us)
{
    uint64_t window_us = leaks->analysis->file.window_us;
    return time_us > window_us ? time_us - window_us : 0;
}

/* The first instant that is not before this time. */
static size_t instant_after(const struct leaks *leaks, uint64_t time_us)
{
    uint64_t us = into_window(leaks, time_us);
    return us ? ((us - 1) >> leaks->spacing_bits) + 1 : 0;
}

static void keep_even_instants(double *changes)
{
    for (size_t k = 1; k <= INSTANTS / 2; k++)
        changes[k] = changes[2 * k - 1] + changes[2 * k];
    memset(changes + INSTANTS / 2 + 1, 0, INSTANTS / 2 * sizeof *changes);
}

static void reach(struct leaks *leaks, uint64_t time_us)
{
    for (; instant_after(leaks, time_us) > INSTANTS; leaks->spacing_bits++) {
        for (size_t i = 0; i < leaks->capacity; i++) {
            if (leaks->by_group[i].series) {
                keep_even_instants(leaks->by_group[i].series->came);
                keep_even_instants(leaks->by_group[i].series->went);
            }
        }
    }
}

static void block_ended(void *context, const struct block *block)
{
    struct leaks *leaks = context;
    bool young = block->heap == MEMGC_TRACE_MINOR && !block->promoted;
    if (block->unreachable || (young && !block->reached) || block->weight.bytes == 0)
        return;
    reach(leaks, block->end_us);
    size_t first = instant_after(leaks, block->born_us);
    size_t gone = instant_after(leaks, block->end_us);
    if (block->died && first == gone)
        return;

    group_id id = groups_of_row(leaks->groups, block->row);
    leaks->by_group = must_grow(leaks->by_group, &leaks->capacity, id + 1, sizeof *leaks->by_group);
    if (!leaks->by_group[id].series)
        leaks->by_group[id].series = must_alloc(1, sizeof(struct series));
    struct series *series = leaks->by_group[id].series;
    series->sample_variance = block->weight.variance / block->weight.bytes;
    series->came[first] += block->weight.bytes;
    if (!block->died)
        return;
    series->went[gone] += block->weight.bytes;
    if (block->heap != MEMGC_TRACE_EXTERNAL && !block->reached) {
        if (series->swept_after != leaks->analysis->file.allocations)
            series->swept_bytes = 0;
        series->swept_after = leaks->analysis->file.allocations;
        series->swept_bytes += block->weight.bytes;
    }
}

static double floor_of(const double *live, size_t first, size_t last)
{
    double least = live[first];
    for (size_t k = first; k <= last; k++)
        least = fmin(least, live[k]);
    return least;
}

/* Returns false unless the series, up to instant `last`, is that of a leak. Its growth is that
 * since the middle of the second quarter. */
static bool measure_growth(const struct series *series, size_t last, double swept_bytes,
                           struct weight *growth)
{
    double live[INSTANTS + 1];
    double turnover = 0;
    double before = 0;
    const size_t quarter = last / 4;
    const size_t half = last / 2;
    for (size_t k = 0; k <= last; k++) {
        live[k] = (k ? live[k - 1] : 0) + series->came[k] - series->went[k];
        if (k > quarter)
            turnover += series->came[k] + series->went[k];
        if (k >= quarter && k <= half)
            before += live[k] / (double)(half - quarter + 1);
    }

    double third_floor = floor_of(live, half, last - quarter);
    double fourth_floor = floor_of(live, last - quarter, last);
    double end = live[last] - swept_bytes;
    /* A block that is live at both ends adds no error to their difference. */
    *growth = (struct weight){.bytes = end - before,
                              .variance = series->sample_variance * fmin(turnover, end + before)};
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
    uint64_t run_us = MAX(into_window(leaks, leaks->analysis->file.last_allocation_us),
                          into_window(leaks, leaks->analysis->file.now_us) / 2);
    reach(leaks, leaks->analysis->file.now_us);
    size_t last = run_us ? (run_us - 1) >> leaks->spacing_bits : 0;
    size_t twice_middle = last / 4 + last / 2; /* of the second quarter */
    double seconds = ldexp((double)last - (double)twice_middle / 2, leaks->spacing_bits) / 1e6;

    for (size_t i = 0; i < leaks->capacity; i++) {
        struct group_growth *group = &leaks->by_group[i];
        struct series *series = group->series;
        struct weight growth;
        if (series && last >= LEAST_INSTANTS &&
            measure_growth(
                series, last,
                series->swept_after == leaks->analysis->file.allocations ? series->swept_bytes : 0,
                &growth)) {
            weight_add(&group->growth, &growth);
            group->bytes_per_second += growth.bytes / seconds;
        }
        free(series);
        group->series = NULL;
    }
    leaks->spacing_bits = 0;
}

struct leaks *leaks_observe(struct analysis *analysis, struct groups *groups)
{
    static const struct observer observer = {.block_ended = block_ended, .file_ended = file_ended};
    struct leaks *leaks = must_alloc(1, sizeof *leaks);
    leaks->analysis = analysis;
    leaks->groups = groups;
    analysis_observe(analysis, &observer, leaks);
    return leaks;
}

void leaks_destroy(struct leaks *leaks)
{
    free(leaks->by_group);
    free(leaks);
}

static struct ranked *rank_suspects(const struct leaks *leaks, size_t *count)
{
    struct ranked *list = must_alloc(leaks->capacity, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < leaks->capacity; id++)
        if (leaks->by_group[id].growth.bytes > 0)
            list[(*count)++] = (struct ranked){id, leaks->by_group[id].growth};
    ranked_sort(list, *count);
    return list;
}

void leaks_print(const struct leaks *leaks, size_t limit)
{
    size_t count;
    struct ranked *list = rank_suspects(leaks, &count);
    if (count > 0) {
        view_heading("Leak suspects: live bytes that kept growing");
        view_dim_line("%11s %-*s %11s  %s", "growth", VIEW_ERROR_COLUMNS, "", "live at end",
                      groups_noun(leaks->groups));
    }
    bool any_freed = false;
    for (size_t i = 0; i < MIN(count, limit); i++) {
        group_id id = list[i].group;
        double live_bytes = leaks->groups->items[id].weights[MEASURE_LIVE].bytes;
        any_freed |= live_bytes == 0;
        int used = printf("%9s/s %s %11s  ", human_bytes(leaks->by_group[id].bytes_per_second).text,
                          view_error(&list[i].weight).text, human_bytes(live_bytes).text);
        groups_print(leaks->groups, id, used);
    }
    if (count > limit)
        view_dim_line("and %zu more", count - limit);
    if (any_freed)
        view_dim_line("What has nothing live at the end grew until the program tidied up.");
    free(list);
}

json_t *leaks_json(const struct leaks *leaks)
{
    size_t count;
    struct ranked *list = rank_suspects(leaks, &count);
    json_t *suspects = json_array();
    for (size_t i = 0; i < count; i++) {
        group_id id = list[i].group;
        json_t *suspect = groups_json(leaks->groups, id);
        json_object_set_new(suspect, "growth_bytes_per_second",
                            json_rounded(leaks->by_group[id].bytes_per_second));
        json_object_set_new(suspect, "live_bytes",
                            json_rounded(leaks->groups->items[id].weights[MEASURE_LIVE].bytes));
        json_array_append_new(suspects, suspect);
    }
    free(list);
    return suspects;
}
