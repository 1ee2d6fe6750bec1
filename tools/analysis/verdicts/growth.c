#include "tools/analysis/verdicts/growth.h"

#include <math.h>
#include <sys/param.h>

/* In standard deviations. They are strict because every group of a trace is put to the test.
 * Survivors need ten samples to be believed, and five to be mentioned. */
#define SURVIVORS_SIGNIFICANCE 3.1
#define HINT_SIGNIFICANCE 2.2
#define LEVEL_SIGNIFICANCE 3.5
/* A part of the growth that is too small to count. */
#define NEGLIGIBLE 0.1

const char *growth_kind_key(enum growth_kind kind)
{
    static const char *const keys[GROWTH_KINDS] = {
        [GROWTH_LEVEL] = "level",         [GROWTH_TIDIED] = "tidied",
        [GROWTH_ENDED] = "process_ended", [GROWTH_FEW_SAMPLES] = "few_samples",
        [GROWTH_RECENT] = "recent",       [GROWTH_UNCOLLECTED] = "uncollected",
        [GROWTH_IMPORT] = "import",       [GROWTH_JOB] = "job",
        [GROWTH_LEAK] = "leak",
    };
    return keys[kind];
}

/* The first instant that is not before this time. */
static size_t instant_after(const struct growth_clock *clock, uint64_t us)
{
    return us ? ((us - 1) >> clock->shift) + 1 : 1;
}

static double seconds_of(const struct growth_clock *clock, double instants)
{
    return ldexp(instants, (int)clock->shift) / 1e6;
}

static void extend_clock(struct growth_clock *clock, uint64_t us)
{
    if (us)
        clock->shift = series_fit(clock->shift, INSTANTS, us - 1);
}

/* Gives each series a point for each instant, at the present spacing. */
static void align(struct flow *flow, const struct growth_clock *clock)
{
    if (flow->births.points && flow->births.shift == clock->shift)
        return;
    struct series *all[] = {&flow->births, &flow->deaths, &flow->survived, &flow->lifetimes};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++) {
        all[i]->limit = INSTANTS;
        series_extend(all[i], ((uint64_t)INSTANTS << clock->shift) - 1);
    }
}

bool growth_clock_sees(struct growth_clock *clock, const struct block *block)
{
    extend_clock(clock, block->end_us);
    return !block->died || block->restated ||
           instant_after(clock, block->born_us) != instant_after(clock, block->end_us);
}

static void record(struct series *series, uint64_t us, double bytes)
{
    series_record(series, us ? us - 1 : 0, bytes);
}

void flow_add(struct flow *flow, const struct growth_clock *clock, const struct block *block)
{
    double bytes = block->weight.bytes;
    align(flow, clock);
    flow->sample_variance = block->weight.variance / bytes;
    flow->dies_late |= block->dies_late;
    record(&flow->births, block->born_us, bytes);
    if (!block->died) {
        record(&flow->survived, block->born_us, bytes);
        flow->gained_bytes += block->restated ? 0 : bytes;
        return;
    }
    record(&flow->deaths, block->end_us, bytes);
    record(&flow->lifetimes, block->end_us - block->born_us, bytes);
    flow->lost_bytes += block->restated ? bytes : 0;
    if (block->heap != MEMGC_TRACE_EXTERNAL && !block->reached) {
        if (flow->swept_after != clock->file->allocations)
            flow->swept_bytes = 0;
        flow->swept_after = clock->file->allocations;
        flow->swept_bytes += bytes;
    }
}

void flow_remove(struct flow *flow, uint64_t born_us, double bytes)
{
    record(&flow->births, born_us, -bytes);
    record(&flow->survived, born_us, -bytes);
}

void flow_clear(struct flow *flow)
{
    series_clear(&flow->births);
    series_clear(&flow->deaths);
    series_clear(&flow->survived);
    series_clear(&flow->lifetimes);
    *flow = (struct flow){0};
}

void growth_add(struct growth *sum, const struct growth *part)
{
    weight_add(&sum->weight, &part->weight);
    sum->bytes_per_second += part->bytes_per_second;
    sum->rate_variance += part->rate_variance;
}

void survivors_add(struct survivors *sum, const struct survivors *part)
{
    growth_add(&sum->growth, &part->growth);
    sum->warm_up_bytes += part->warm_up_bytes;
    for (int i = 0; i < 3; i++)
        sum->thirds[i] += part->thirds[i];
}

static bool exceeds(const struct weight *weight, double deviations)
{
    return weight->bytes > 0 && weight->bytes > deviations * sqrt(fmax(weight->variance, 0));
}

/* The total between two instants. */
static double between(const struct series *series, size_t first, size_t last)
{
    double sum = 0;
    for (size_t k = first; k < last; k++)
        sum += series->points[k];
    return sum;
}

/* Growth in steps is off by up to a step, by where the run happens to begin and end. This is the
 * variance of that, from how far the levels lie from the line between the two instants. */
static double variance_of_pace(const double *levels, size_t first, size_t last)
{
    double slope = (levels[last] - levels[first]) / (double)(last - first);
    double sum = 0, squares = 0, count = (double)(last - first + 1);
    for (size_t k = first; k <= last; k++) {
        double distance = levels[k] - levels[first] - slope * (double)(k - first);
        sum += distance;
        squares += distance * distance;
    }
    return 4 * (squares / count - sum * sum / (count * count));
}

/* Sampling makes even a steady pace look uneven, by a third of its own variance. */
static struct growth growth_over(double seconds, double bytes, double variance, double of_pace)
{
    return (struct growth){
        .weight = {.bytes = bytes, .variance = variance},
        .bytes_per_second = bytes / seconds,
        .rate_variance = (variance + fmax(of_pace - variance / 3, 0)) / (seconds * seconds),
    };
}

/* A steady leak has a third of its growth in each third, and with 30 samples it misses these bounds
 * once in 50 runs. They are higher after a large warm-up, of which this may be the tail. */
enum growth_kind survivors_judge(const struct survivors *survivors)
{
    const struct weight *weight = &survivors->growth.weight;
    const double *thirds = survivors->thirds;
    bool warmed_up = survivors->warm_up_bytes > 1.5 * weight->bytes;
    if (thirds[1] < NEGLIGIBLE / 2 * weight->bytes ||
        thirds[2] < (warmed_up ? 0.14 : NEGLIGIBLE) * weight->bytes ||
        thirds[1] + thirds[2] < (warmed_up ? 0.46 : 0.38) * weight->bytes)
        return GROWTH_NONE;
    if (exceeds(weight, SURVIVORS_SIGNIFICANCE))
        return GROWTH_LEAK;
    return !warmed_up && exceeds(weight, HINT_SIGNIFICANCE) ? GROWTH_FEW_SAMPLES : GROWTH_NONE;
}

/* Leaves out the time before the first survivor and after the last, where that is far longer than
 * any wait between two of them. */
static void trim_to_growth(const struct series *survived, size_t *first, size_t *last)
{
    size_t onset = *first, end = *last, gap = 0, longest_gap = 0;
    while (onset < end && survived->points[onset] <= 0)
        onset++;
    while (onset < end && survived->points[end - 1] <= 0)
        end--;
    for (size_t k = onset; k < end; k++) {
        gap = survived->points[k] > 0 ? 0 : gap + 1;
        longest_gap = MAX(longest_gap, gap);
    }
    if (onset == end)
        return;
    *first = onset - *first > 2 * longest_gap ? onset : *first;
    *last = *last - end > 2 * longest_gap ? end : *last;
}

/* Counts the survivors that were born after the warm-up and by instant `last`. Growth that came
 * mostly in one jump counts as none. */
static struct survivors count_survivors(const struct flow *flow, const struct growth_clock *clock,
                                        size_t first, size_t last)
{
    struct survivors survivors = {.warm_up_bytes = between(&flow->survived, 0, first)};
    double bytes = between(&flow->survived, first, last);
    double levels[INSTANTS + 1] = {0};
    for (size_t k = first; k < last; k++) {
        levels[k + 1] = levels[k] + flow->survived.points[k];
        if (flow->survived.points[k] > 0.75 * bytes && bytes > 4 * flow->sample_variance)
            return (struct survivors){0};
        survivors.thirds[2 - 3 * (last - 1 - k) / (last - first)] += flow->survived.points[k];
    }
    size_t onset = first, end = last;
    trim_to_growth(&flow->survived, &onset, &end);
    survivors.growth =
        growth_over(seconds_of(clock, (double)(end - onset)), bytes, flow->sample_variance * bytes,
                    variance_of_pace(levels, onset, end));
    survivors.growth.still_seconds = seconds_of(clock, (double)(onset - first + last - end));
    return survivors;
}

/* Leaves out the latest survivors, until those that remain are older than nearly all the dead ever
 * grew. Each death that is known stands for `death_weight` deaths in all. */
static struct survivors find_survivors(const struct flow *flow, const struct growth_clock *clock,
                                       size_t last, double death_weight)
{
    for (size_t age = 0; age <= last / 6; age++) {
        double outlived = death_weight * between(&flow->lifetimes, age, INSTANTS);
        if (outlived <= NEGLIGIBLE * between(&flow->survived, last / 4, last - age))
            return count_survivors(flow, clock, last / 4, last - age);
    }
    return (struct survivors){0};
}

/* Where deaths are hidden, what is merely the latest of a cycle looks like growth. But little of
 * that is from the first half of the run. The last eighth is left out: it has the blocks in use. */
static bool has_old_survivors(const struct flow *flow, size_t last)
{
    return between(&flow->survived, last / 16, last / 2) >=
           0.2 * between(&flow->survived, last / 16, last - last / 8);
}

static struct growth growth_of(const struct survivors *survivors)
{
    struct growth growth = survivors->growth;
    growth.kind = survivors_judge(survivors);
    return growth;
}

static double floor_of(const double *live, size_t first, size_t last)
{
    double least = live[first];
    for (size_t k = first; k <= last; k++)
        least = fmin(least, live[k]);
    return least;
}

/* The growth is that since the middle of the second quarter. Floors are what tell a leak from
 * garbage that piles up between collections. */
static struct growth judge_level(const struct flow *flow, const struct growth_clock *clock,
                                 size_t last)
{
    const size_t quarter = last / 4, half = last / 2;
    double live[INSTANTS + 1] = {0};
    double before = 0;
    for (size_t k = 1; k <= last; k++) {
        live[k] = live[k - 1] + flow->births.points[k - 1] - flow->deaths.points[k - 1];
        if (k >= quarter && k <= half)
            before += live[k] / (double)(half - quarter + 1);
    }
    double end =
        live[last] - (flow->swept_after == clock->file->allocations ? flow->swept_bytes : 0);
    double bytes = end - before;

    /* A block that is live at both ends adds no error to their difference. */
    double turnover = between(&flow->births, quarter, last) + between(&flow->deaths, quarter, last);
    double changed = fmin(turnover, end + before - 2 * between(&flow->survived, 0, quarter));
    struct growth growth =
        growth_over(seconds_of(clock, (double)last - (double)(quarter + half) / 2), bytes,
                    flow->sample_variance * changed, variance_of_pace(live, quarter, last));
    double third_floor = floor_of(live, half, last - quarter);
    double fourth_floor = floor_of(live, last - quarter, last);
    if (exceeds(&growth.weight, LEVEL_SIGNIFICANCE) && bytes >= NEGLIGIBLE * end &&
        fourth_floor - fmax(before, third_floor) >= NEGLIGIBLE * bytes &&
        end - fourth_floor >= NEGLIGIBLE * bytes) {
        bool kept = between(&flow->survived, quarter, INSTANTS) >= bytes / 2;
        growth.kind = kept ? GROWTH_LEAK : GROWTH_TIDIED;
    }
    return growth;
}

/* A block that dies late is known to be reachable only once it has survived a collection, and its
 * death says little about its life. */
static struct growth judge_collected(const struct flow *flow, const struct growth_clock *clock,
                                     size_t last, struct survivors *survivors)
{
    size_t collected = clock->collected_us >> clock->shift;
    bool is_tested = collected >= last / 3 && collected >= LEAST_INSTANTS;
    last = is_tested ? MIN(collected, last) : last;
    if (!has_old_survivors(flow, last))
        return (struct growth){0};
    struct survivors found = count_survivors(flow, clock, last / 4, last);
    struct growth growth = growth_of(&found);
    if (is_tested)
        *survivors = found;
    else
        growth.kind = growth.kind == GROWTH_LEAK ? GROWTH_UNCOLLECTED : GROWTH_NONE;
    return growth;
}

/* Before a flight recorder's window, only the blocks that lived until it are known. */
static struct growth judge_window(const struct flow *flow, const struct growth_clock *clock,
                                  size_t last, struct survivors *survivors)
{
    const struct file_summary *file = clock->file;
    double seconds = (double)MAX(file->now_us - file->window_us, 1) / 1e6;
    struct survivors found = find_survivors(
        flow, clock, last, fmax(seconds_of(clock, 0.75 * (double)last) / seconds, 1));
    struct growth growth = growth_of(&found);
    if (has_old_survivors(flow, last)) {
        *survivors = found;
    } else if (growth.kind != GROWTH_NONE) {
        /* It began late. Were it a queue, the window should have seen a few of its samples die. */
        bool is_long_enough = growth.bytes_per_second * seconds >= 4 * flow->sample_variance;
        if (!is_long_enough || found.thirds[1] < 0.35 * growth.weight.bytes)
            growth.kind = growth.kind == GROWTH_LEAK ? GROWTH_RECENT : GROWTH_NONE;
    }
    if (growth.kind != GROWTH_NONE)
        return growth;

    double bytes = flow->gained_bytes - flow->lost_bytes;
    growth = growth_over(seconds, bytes,
                         flow->sample_variance * (flow->gained_bytes + flow->lost_bytes), 0);
    if (exceeds(&growth.weight, LEVEL_SIGNIFICANCE) &&
        bytes >= NEGLIGIBLE * between(&flow->survived, 0, INSTANTS))
        growth.kind = GROWTH_RECENT;
    return growth;
}

/* An interpreter frees its garbage in sweeps, and what came after the last one may be garbage too.
 * Returns the survivors from before that, or none unless the deaths came in a few such batches. */
static struct survivors find_swept_survivors(const struct flow *flow,
                                             const struct growth_clock *clock, size_t last)
{
    size_t first = last / 4, swept = 0, sweeping = 0;
    for (size_t k = first; k < last; k++) {
        if (flow->deaths.points[k] > 0) {
            swept = k;
            sweeping++;
        }
    }
    double survived = between(&flow->survived, first, last);
    if (swept < last / 2 || sweeping > (last - first) / 2 ||
        between(&flow->deaths, first, last) < survived / 4)
        return (struct survivors){0};
    struct survivors survivors = count_survivors(flow, clock, first, swept);
    struct growth *growth = &survivors.growth;
    if (growth->weight.bytes <= 0)
        return survivors;

    /* The pace may have changed, so the rate counts the same share of the later births. */
    double seconds = growth->weight.bytes / growth->bytes_per_second;
    double factor = between(&flow->births, first, last) / between(&flow->births, first, swept) *
                    seconds / (seconds + seconds_of(clock, (double)(last - swept)));
    growth->bytes_per_second *= factor;
    growth->rate_variance *= factor * factor;
    return survivors;
}

static struct growth judge_whole(const struct flow *flow, const struct growth_clock *clock,
                                 size_t last, struct survivors *survivors)
{
    *survivors = find_survivors(flow, clock, last, 1);
    struct growth by_age = growth_of(survivors), by_level = judge_level(flow, clock, last);
    struct growth growth = by_level.kind > by_age.kind ? by_level : by_age;
    const struct survivors swept = find_swept_survivors(flow, clock, last);
    if (growth.kind == GROWTH_LEAK && survivors_judge(&swept) == GROWTH_LEAK) {
        *survivors = swept;
        growth = growth_of(&swept);
    }
    /* A cache that filled late, and then varied by chance, has a pace too uneven to be told. */
    const struct weight rate = growth_rate(&growth);
    if (growth.kind == GROWTH_LEAK && !exceeds(&rate, HINT_SIGNIFICANCE))
        growth.kind = GROWTH_FEW_SAMPLES;
    return growth;
}

/* Makes an instant the start of the run. All that came before it falls in the first point. */
static void start_at(struct series *series, size_t instant)
{
    series->points[0] = between(series, 0, instant + 1);
    for (size_t k = 1; k < INSTANTS; k++)
        series->points[k] = instant + k < INSTANTS ? series->points[instant + k] : 0;
}

struct growth flow_judge(struct flow *flow, struct growth_clock *clock, struct survivors *survivors)
{
    const struct file_summary *file = clock->file;
    uint64_t run_us = growth_clock_end_us(clock);
    extend_clock(clock, file->now_us);
    size_t last = instant_after(clock, run_us) - 1;
    *survivors = (struct survivors){0};
    if (!flow->births.points || last < LEAST_INSTANTS)
        return (struct growth){0};
    align(flow, clock);

    if (flow->dies_late)
        return judge_collected(flow, clock, last, survivors);
    if (file->window_us > run_us / 4)
        return judge_window(flow, clock, last, survivors);
    struct growth growth = judge_whole(flow, clock, last, survivors);

    /* Where imports outlast the warm-up, the program's own work is only what follows them. */
    size_t imported = clock->imported_us >> clock->shift;
    if (imported <= last / 4 || imported + LEAST_INSTANTS > last)
        return growth;
    start_at(&flow->births, imported);
    start_at(&flow->deaths, imported);
    start_at(&flow->survived, imported);
    struct survivors later_survivors;
    struct growth later = judge_whole(flow, clock, last - imported, &later_survivors);
    if (later.kind < growth.kind)
        return growth;
    *survivors = later_survivors;
    return later;
}
