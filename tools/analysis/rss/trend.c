#include "tools/analysis/rss/trend.h"

#include <math.h>
#include <sys/param.h>

static void add_reading(struct rss_trend *trend, const struct trend_reading *reading)
{
    unsigned shift = series_fit(trend->shift, TREND_READINGS - 1, reading->time_us);
    size_t kept = shift == trend->shift ? trend->count - (trend->count > 0) : 0;
    trend->shift = shift;
    trend->readings[trend->count++] = *reading;
    for (size_t i = kept; i < trend->count; i++) {
        const struct trend_reading *each = &trend->readings[i];
        if (i + 1 == trend->count || each->time_us >> shift != each[1].time_us >> shift)
            trend->readings[kept++] = *each;
    }
    trend->count = kept;
}

void rss_trend_follow(struct rss_trend *trend, const struct analysis *analysis,
                      const struct memgc_trace_event *event)
{
    const struct footprint_reader *reader = &trend->reader;
    bool is_of_files =
        event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_MEMORY_FILES) == 0;
    if (!footprint_follow(&trend->reader, analysis, event) && !(is_of_files && reader->has_usage))
        return;
    double files_bytes = analysis_fact_number(analysis, FACT_MEMORY_FILES);
    struct trend_reading reading = {
        .time_us = analysis->file.now_us,
        .asked_us = reader->asked.time_us,
        .used_bytes = fmax((double)reader->usage.held_bytes - (double)reader->usage.free_bytes, 0),
        .mappings_bytes = analysis_fact_number(analysis, FACT_MAPPINGS_RESIDENT),
        .unmapped_bytes = fmax(
            files_bytes - reader->whole.parts[PAGES_FILES] + (double)reader->usage.file_bytes, 0),
        .cached_bytes = (double)reader->usage.file_bytes,
        .parts = rss_break_down(&reader->whole),
    };
    reading.resident_bytes = reading.parts.bytes[RSS_TOTAL] - reading.parts.bytes[RSS_OWN];
    add_reading(trend, &reading);
}

/* A reading stands until the next. Before the first, that is all there is. */
static const struct trend_reading *reading_at(const struct rss_trend *trend, uint64_t time_us)
{
    const struct trend_reading *reading = trend->readings;
    while (reading + 1 < trend->readings + trend->count && reading[1].time_us <= time_us)
        reading++;
    return reading;
}

typedef double figure_reader(const struct trend_reading *reading);

static double resident_of(const struct trend_reading *reading)
{
    return reading->resident_bytes;
}

static double used_of(const struct trend_reading *reading)
{
    return reading->used_bytes;
}

static double unmapped_of(const struct trend_reading *reading)
{
    return reading->unmapped_bytes;
}

/* It is highest just before an exit frees the heap, whether or not that lowers the resident set. */
static double fullness_of(const struct trend_reading *reading)
{
    return reading->resident_bytes + reading->parts.bytes[RSS_LIVE];
}

/* The lowest and the highest of the readings that stood at some time in a span. */
struct extremes {
    const struct trend_reading *floor, *ceiling;
};

static struct extremes find_extremes(const struct rss_trend *trend, figure_reader *figure,
                                     uint64_t from_us, uint64_t to_us)
{
    const struct trend_reading *it = reading_at(trend, from_us), *last = reading_at(trend, to_us);
    struct extremes found = {it, it};
    for (; it <= last; it++) {
        found.floor = figure(it) < figure(found.floor) ? it : found.floor;
        found.ceiling = figure(it) >= figure(found.ceiling) ? it : found.ceiling;
    }
    return found;
}

/* The most that a figure can be said to have risen: by its floor, or by its ceiling. From the first
 * third to the last, a steady rise shows two thirds of itself. */
static double highest_rise(const struct rss_trend *trend, figure_reader *figure, uint64_t from_us,
                           uint64_t to_us)
{
    uint64_t third_us = (to_us - from_us) / 3;
    struct extremes early = find_extremes(trend, figure, from_us, from_us + third_us);
    struct extremes late = find_extremes(trend, figure, to_us - third_us, to_us);
    return 1.5 * fmax(figure(late.floor) - figure(early.floor),
                      figure(late.ceiling) - figure(early.ceiling));
}

static double unsampled_of(const struct trend_reading *reading)
{
    return reading->parts.bytes[RSS_UNSAMPLED] + reading->parts.bytes[RSS_EARLIER];
}

bool rss_trend_refutes(const struct rss_trend *trend, const struct analysis *analysis,
                       uint64_t from_us, uint64_t to_us, double bytes)
{
    if (trend->count == 0 || to_us <= from_us)
        return false;
    /* The flight recorder of an earlier release kept only the late readings. */
    uint64_t whole_us = to_us - from_us;
    from_us = MAX(from_us, trend->readings[0].time_us);
    if (from_us >= to_us || to_us - from_us < whole_us / 3)
        return false;
    double limit = bytes / 2 * (double)(to_us - from_us) / (double)whole_us;
    const struct trend_reading *first = reading_at(trend, from_us);
    const struct trend_reading *last = reading_at(trend, to_us);
    if (highest_rise(trend, resident_of, from_us, to_us) >= limit ||
        highest_rise(trend, used_of, from_us, to_us) >= limit)
        return false;

    /* A site that replaces blocks from before an attach or a fork seems to grow. */
    if (trend->reader.is_attached)
        return true;
    bool is_counted = first->used_bytes > 0 && last->asked_us >= to_us - (to_us - from_us) / 4;
    if (!is_counted || unsampled_of(first) >= 2 * limit)
        return is_counted;
    /* Here the samples have seen every block, so it takes a total that hardly moved. An
     * interpreter's objects are not in that total. */
    struct extremes used = find_extremes(trend, used_of, from_us, to_us);
    return !analysis_fact(analysis, FACT_INTERPRETER) &&
           used_of(used.ceiling) - used_of(used.floor) < limit;
}

/* A steady leak gains half of its bytes in each half. The total is the noisier of the two figures,
 * since it falls with each collection. */
bool rss_trend_levels_off(const struct rss_trend *trend, uint64_t from_us, uint64_t to_us,
                          double bytes)
{
    if (trend->count == 0 || to_us <= from_us)
        return false;
    uint64_t middle_us = from_us + (to_us - from_us) / 2;
    double gained =
        resident_of(reading_at(trend, middle_us)) - resident_of(reading_at(trend, from_us));
    return gained >= 0.75 * bytes &&
           highest_rise(trend, resident_of, middle_us, to_us) < bytes / 8 &&
           highest_rise(trend, used_of, middle_us, to_us) < bytes / 3;
}

/* Gives a place as much of its own rise as is left of the whole. */
static void place(struct rss_growth *growth, enum rss_place where, double rise)
{
    double bytes = fmax(fmin(rise, growth->places[PLACE_UNKNOWN]), 0);
    growth->places[where] += bytes;
    growth->places[PLACE_UNKNOWN] -= bytes;
}

/* The kernel's figures come first, then the allocator's, and what is inferred comes last. */
static void find_places(struct rss_growth *growth, const struct trend_reading *first,
                        const struct trend_reading *last, double sample_bytes)
{
    const double *before = first->parts.bytes, *after = last->parts.bytes;
    growth->places[PLACE_UNKNOWN] = growth->bytes;
    place(growth, PLACE_FILES, after[RSS_MAPPED] - before[RSS_MAPPED]);
    growth->cached_bytes = fmax(last->cached_bytes - first->cached_bytes, 0);
    if (first->parts.has_page_counts) {
        place(growth, PLACE_STACKS, after[RSS_STACKS] - before[RSS_STACKS]);
        place(growth, PLACE_DATA, after[RSS_DATA] - before[RSS_DATA]);
    }
    place(growth, PLACE_MAPPINGS, last->mappings_bytes - first->mappings_bytes);

    double unsampled = first->used_bytes > 0 ? unsampled_of(last) - unsampled_of(first) : 0;
    double sampled = after[RSS_LIVE] + after[RSS_GARBAGE] - before[RSS_LIVE] - before[RSS_GARBAGE];
    double noise = 3 * sqrt(sample_bytes * (after[RSS_LIVE] + before[RSS_LIVE] + sample_bytes));
    bool is_missed = unsampled > fmax(noise, sampled);
    place(growth, PLACE_UNSAMPLED, is_missed ? unsampled : 0);
    place(growth, PLACE_SAMPLED, is_missed ? sampled : sampled + unsampled);
    if (first->parts.free_is_known && last->parts.free_is_known)
        place(growth, PLACE_FREE, after[RSS_FREE] - before[RSS_FREE]);
    /* What was allocated and not resident shows as a remainder below zero. */
    place(growth, PLACE_OLD_PAGES, -before[RSS_REST] - sqrt(sample_bytes * before[RSS_LIVE]));
}

static uint64_t find_level_time(const struct rss_growth *growth, const struct trend_reading *first,
                                const struct trend_reading *last)
{
    const struct trend_reading *level = last;
    while (level > first && fabs(resident_of(level - 1) - resident_of(last)) <= growth->bytes / 10)
        level--;
    uint64_t level_us = growth->to_us - MIN(MAX(level->time_us, growth->from_us), growth->to_us);
    return level_us >= (growth->to_us - growth->from_us) / 2 ? level_us : 0;
}

struct rss_growth rss_trend_growth(const struct rss_trend *trend, const struct analysis *analysis)
{
    const struct file_summary *file = &analysis->file;
    if (trend->count == 0)
        return (struct rss_growth){0};
    uint64_t to_us = file->now_us;
    uint64_t from_us = MAX(to_us / WARM_UP_PARTS, trend->readings[0].time_us);
    if (from_us >= to_us)
        return (struct rss_growth){0};
    const struct trend_reading *first = reading_at(trend, from_us);
    const struct trend_reading *last = reading_at(trend, to_us);
    uint64_t third_us = (to_us - from_us) / 3;
    const struct trend_reading *fullest =
        find_extremes(trend, fullness_of, to_us - third_us, to_us).ceiling;
    if (analysis_has_exited(analysis) && fullest != last) {
        last = fullest;
        to_us = MAX(last->time_us, to_us - third_us);
        third_us = (to_us - from_us) / 3;
    }

    /* Memory that also falls is judged by its floor. */
    const struct trend_reading *high =
        find_extremes(trend, resident_of, from_us, to_us - third_us).ceiling;
    const struct trend_reading *low = find_extremes(trend, resident_of, high->time_us, to_us).floor;
    if (resident_of(high) - resident_of(low) > (resident_of(last) - resident_of(first)) / 2) {
        first = find_extremes(trend, resident_of, from_us, from_us + third_us).floor;
        last = find_extremes(trend, resident_of, to_us - third_us, to_us).floor;
    }

    struct rss_growth growth = {.is_known = true,
                                .bytes = fmax(resident_of(last) - resident_of(first), 0),
                                .from_us = from_us,
                                .to_us = to_us};
    growth.unmapped_bytes = fmax(highest_rise(trend, unmapped_of, from_us, to_us), 0);
    growth.drained_bytes = fmax(-highest_rise(trend, used_of, from_us, to_us), 0);
    growth.level_us = find_level_time(&growth, first, last);
    find_places(&growth, first, last, file->sample_bytes);
    return growth;
}

/* The pages of files may be the same ones in every process, so they count once. */
void rss_growth_add(struct rss_growth *sum, const struct rss_growth *part)
{
    if (!part->is_known)
        return;
    /* A process that hardly grew says nothing of when the growth stopped. */
    if (!sum->is_known || part->bytes > 10 * sum->bytes)
        sum->level_us = part->level_us;
    else if (part->bytes > sum->bytes / 10)
        sum->level_us = MIN(sum->level_us, part->level_us);
    sum->bytes = 0;
    for (int where = 0; where < RSS_PLACES; where++) {
        double *bytes = &sum->places[where];
        *bytes =
            where == PLACE_FILES ? fmax(*bytes, part->places[where]) : *bytes + part->places[where];
        sum->bytes += *bytes;
    }
    sum->cached_bytes = fmax(sum->cached_bytes, part->cached_bytes);
    sum->unmapped_bytes = fmax(sum->unmapped_bytes, part->unmapped_bytes);
    sum->drained_bytes += part->drained_bytes;
    if (part->to_us - part->from_us > sum->to_us - sum->from_us) {
        sum->from_us = part->from_us;
        sum->to_us = part->to_us;
    }
    sum->is_known = true;
}

void rss_growth_add_run(struct rss_growth *sum, const struct run_growth *run)
{
    double bytes = run->bytes - (sum->bytes - sum->places[PLACE_FILES]);
    if (!sum->is_known || bytes <= 0)
        return;
    if (run->processes > 0)
        sum->places[PLACE_PROCESSES] = bytes;
    else
        sum->places[PLACE_COPIES] = fmin(bytes, run->copied_bytes);
    double added = sum->places[PLACE_PROCESSES] + sum->places[PLACE_COPIES];
    /* That each process is level does not mean that this has stopped. */
    if (added > sum->bytes / 10)
        sum->level_us = 0;
    sum->run_has_settled = run->has_settled;
    sum->bytes += added;
}
