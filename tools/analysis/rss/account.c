#include "tools/analysis/rss/account.h"

#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Memory is put down to an unseen allocator if it is this part of the resident set, this large,
 * and more than so many samples would stand for. */
#define UNSEEN_SHARE 0.33
enum { LEAST_UNSEEN_BYTES = 8 << 20, LEAST_UNSEEN_SAMPLES = 10 };

/* A change in one process's share. */
struct rss_step {
    uint64_t time_us; /* on the one clock */
    bool is_exit;
    struct footprint change;
};

/* Of a process that lasted as long as its run. */
struct rss_ending {
    uint64_t run_start_us;
    uint64_t time_us;
    struct footprint whole;
};

struct rss_breakdown rss_break_down(const struct footprint *footprint)
{
    const double *parts = footprint->parts;
    bool is_stale = parts[FOOT_STALE] > 0;
    struct rss_breakdown breakdown = {
        .has_page_counts = parts[FOOT_COUNTED] > 0,
        .free_is_known = parts[FOOT_ASKED] > 0,
        .stale_us = is_stale ? fmax(parts[FOOT_STALE_US] / parts[FOOT_STALE], 1) : 0,
        .bytes = {[RSS_LIVE] = parts[FOOT_LIVE],
                  [RSS_GARBAGE] = parts[FOOT_GARBAGE],
                  [RSS_STACKS] = parts[PAGES_STACKS],
                  [RSS_DATA] = parts[PAGES_DATA],
                  [RSS_MAPPED] = parts[PAGES_FILES],
                  [RSS_OWN] = parts[FOOT_OWN],
                  [RSS_TOTAL] = footprint_resident_bytes(footprint)},
    };
    double *bytes = breakdown.bytes;
    bytes[RSS_EARLIER] = parts[FOOT_EARLIER];
    bytes[RSS_FREE] = parts[FOOT_FREE];
    bytes[RSS_UNSAMPLED] = breakdown.has_page_counts ? parts[FOOT_UNSAMPLED] : 0;
    /* What does not fit in the heaps whose pages were counted is in anonymous mappings. After a
     * stale reading there is no telling how much of those is free space. */
    double heap = bytes[RSS_LIVE] + bytes[RSS_EARLIER] + bytes[RSS_GARBAGE] + bytes[RSS_FREE] +
                  bytes[RSS_UNSAMPLED];
    double taken = fmax(heap - parts[PAGES_HEAP], 0) + parts[FOOT_OWN] - parts[FOOT_POOL];
    bytes[RSS_ANONYMOUS] = is_stale ? 0 : fmax(parts[PAGES_MAPPINGS] - taken, 0);
    /* What an allocator counts need not all be resident, and this is where that shows. */
    bytes[RSS_REST] = bytes[RSS_TOTAL];
    for (int part = 0; part < RSS_REST; part++)
        bytes[RSS_REST] -= bytes[part];
    return breakdown;
}

static void add_step(struct rss_account *rss, uint64_t time_us, const struct footprint *share,
                     bool is_exit)
{
    const struct file_summary *file = &rss->analysis->file;
    if (!file->process->is_being_recorded)
        time_us = MIN(time_us, file->process->end_us);
    GROW(rss->steps, rss->step_capacity, rss->step_count + 1);
    struct rss_step *step = &rss->steps[rss->step_count++];
    *step = (struct rss_step){file_clock_time(file, time_us), is_exit, *share};
    footprint_add(&step->change, &rss->last_share, -1);
    rss->last_share = *share;
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct rss_account *rss = context;
    /* The readings from before a window lack the blocks that died, and make no peak. */
    if (event->kind == MEMGC_TRACE_WINDOW)
        rss->file_peak = rss->reader.whole;
    if (!footprint_follow(&rss->reader, rss->analysis, event))
        return;
    rss->seen = true;
    footprint_raise_peak(&rss->file_peak, &rss->reader.whole, rss->analysis->file.sample_bytes);
    if (rss->analysis->file.process->is_scanned)
        add_step(rss, rss->reader.time_us, &rss->reader.share, false);
}

static void end_on_clock(struct rss_account *rss, const struct file_summary *file)
{
    const struct process *process = file->process;
    footprint_keep_larger(&rss->lone_peak, &rss->file_peak);
    if (!process->is_being_recorded)
        add_step(rss, file->now_us, &(struct footprint){0}, true);
    if (process->ended_early)
        return;
    APPEND(rss->endings, rss->ending_count, rss->ending_capacity,
           (struct rss_ending){process->start_us - process->since_run_us,
                               process->is_being_recorded ? UINT64_MAX
                                                          : file_clock_time(file, process->end_us),
                               rss->reader.whole});
}

static void file_ended(void *context)
{
    enum { TIME_FOR_A_PAGE_COUNT_US = 10000000 };
    struct rss_account *rss = context;
    const struct file_summary *file = &rss->analysis->file;
    const struct footprint_reader *reader = &rss->reader;
    rss->largest_sample_bytes = fmax(rss->largest_sample_bytes, file->sample_bytes);
    if (footprint_settle(&rss->reader, file) && file->process->is_scanned)
        add_step(rss, file->now_us, &reader->share, false);
    if (reader->has_usage && file->process->is_scanned) {
        rss->is_of_tree = rss->analysis->summary.files > 1;
        end_on_clock(rss, file);
    } else {
        footprint_add(&rss->lone_peak, &rss->file_peak, 1);
        footprint_add(&rss->lone_end, &reader->whole, 1);
    }
    rss->unshared_files +=
        reader->has_usage && (!reader->tells_shares || !file->process->is_scanned ||
                              (!reader->counted_us && file->now_us > TIME_FOR_A_PAGE_COUNT_US));
    rss->file_peak = rss->last_share = (struct footprint){0};
    rss->reader = (struct footprint_reader){0};
}

void rss_account_observe(struct rss_account *rss, struct analysis *analysis)
{
    static const struct observer observer = {.extra_event = extra_event, .file_ended = file_ended};
    *rss = (struct rss_account){.analysis = analysis};
    analysis_observe(analysis, &observer, rss);
}

/* The last look is just before the latest run begins to shut down. Returns its time. */
static uint64_t find_last_look(struct rss_account *rss)
{
    uint64_t latest_run_us = 0, look_us = UINT64_MAX;
    for (size_t i = 0; i < rss->ending_count; i++)
        latest_run_us = MAX(latest_run_us, rss->endings[i].run_start_us);
    for (size_t i = 0; i < rss->ending_count; i++) {
        if (rss->endings[i].run_start_us == latest_run_us) {
            look_us = MIN(look_us, rss->endings[i].time_us);
            footprint_keep_larger(&rss->lone_end, &rss->endings[i].whole);
        }
    }
    return look_us;
}

static int compare_steps(const void *left, const void *right)
{
    const struct rss_step *a = left, *b = right;
    return COMPARE(a->time_us, b->time_us) ?: COMPARE(a->is_exit, b->is_exit);
}

void rss_account_finish(struct rss_account *rss, struct series *series, uint64_t end_us)
{
    uint64_t look_us = find_last_look(rss);
    SORT(rss->steps, rss->step_count, compare_steps);
    struct footprint sum = {0}, peak = {0}, end = {0};
    struct run_trend trend = {0};
    if (rss->is_of_tree && rss->step_count > 0)
        trend.end_us = MIN(look_us, rss->steps[rss->step_count - 1].time_us);
    for (size_t i = 0; i < rss->step_count; i++) {
        const struct rss_step *step = &rss->steps[i];
        footprint_add(&sum, &step->change, 1);
        /* The shares of one round make sense only together. */
        if (i + 1 < rss->step_count && compare_steps(step, step + 1) == 0)
            continue;
        footprint_raise_peak(&peak, &sum, rss->largest_sample_bytes);
        if (i + 1 < rss->step_count && step[1].time_us > step->time_us)
            run_trend_add(&trend, &sum, step->time_us, step[1].time_us);
        if (step->time_us <= look_us && !step->is_exit)
            end = sum;
        if (series && rss->is_of_tree)
            series_record(series, MIN(step->time_us, end_us), footprint_resident_bytes(&sum));
    }
    /* Shares lag behind forks and exits, but a tree never has less than one of its processes. */
    footprint_keep_larger(&peak, &rss->lone_peak);
    footprint_keep_larger(&end, &rss->lone_end);
    rss->peak = rss_break_down(&peak);
    rss->end = rss_break_down(&end);
    rss->growth = run_trend_growth(&trend);
    free(rss->steps);
    free(rss->endings);
}

bool rss_has_part(const struct rss_account *rss, int part)
{
    if (part == RSS_EARLIER)
        return rss_is_attached(rss);
    if (part == RSS_GARBAGE)
        return rss->peak.bytes[part] + rss->end.bytes[part] != 0;
    return !rss_needs_page_counts(part) || rss->peak.has_page_counts || rss->end.has_page_counts;
}

bool rss_is_known(const struct rss_breakdown *breakdown, int part)
{
    if (part == RSS_FREE)
        return breakdown->free_is_known;
    if (part == RSS_EARLIER)
        return breakdown->free_is_known || breakdown->bytes[part] > 0;
    return !rss_needs_page_counts(part) ||
           (breakdown->has_page_counts && (part != RSS_ANONYMOUS || breakdown->stale_us == 0));
}

double rss_unseen_bytes(const struct rss_account *rss)
{
    if (rss_is_attached(rss))
        return 0; /* it may all be from before */
    const double *bytes = rss->peak.bytes;
    double unseen = bytes[RSS_ANONYMOUS] + bytes[RSS_REST];
    double sampling_error = 3 * sqrt(rss->largest_sample_bytes * bytes[RSS_LIVE]) +
                            LEAST_UNSEEN_SAMPLES * rss->largest_sample_bytes;
    bool is_much = unseen >= fmax(UNSEEN_SHARE * bytes[RSS_TOTAL], LEAST_UNSEEN_BYTES) &&
                   unseen > sampling_error;
    /* Without page counts it may be data or stacks; after a stale reading, free space. */
    return is_much && rss->peak.has_page_counts && rss->peak.stale_us == 0 ? unseen : 0;
}
