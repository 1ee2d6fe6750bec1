#include "tools/analysis/rss_account.h"

#include <math.h>

/* The minor heap is left out, since a collector counts the whole of that as free. */
static double old_bytes(const struct file_summary *file)
{
    return fmax(file->live_bytes - file->young_bytes, 0);
}

static struct rss_breakdown break_down(const struct memgc_trace_usage *usage,
                                       const struct file_summary *file)
{
    struct rss_breakdown breakdown;
    double *bytes = breakdown.bytes;
    double shared = (double)usage->shared_bytes;
    bytes[RSS_TOTAL] = (double)usage->anonymous_bytes + (double)usage->file_bytes + shared;
    bytes[RSS_LIVE] = old_bytes(file);
    bytes[RSS_GARBAGE] = file->garbage_bytes;
    bytes[RSS_OWN] = (double)usage->own_bytes;
    /* Most of the recorder's memory is its pool, which is shared. */
    bytes[RSS_MAPPED] = (double)usage->file_bytes + fmax(shared - bytes[RSS_OWN], 0);

    double left = bytes[RSS_TOTAL] - bytes[RSS_LIVE] - bytes[RSS_GARBAGE] - bytes[RSS_MAPPED] -
                  bytes[RSS_OWN];
    /* Allocators report their free space only now and then, and it need not all be resident. */
    bytes[RSS_FREE] = fmin((double)usage->free_bytes, fmax(left, 0));
    bytes[RSS_REST] = left - bytes[RSS_FREE];
    return breakdown;
}

/* The snapshot at exit comes just after the last look at the resident set, and tells how much of
 * what then seemed live was not. */
static void take_out_garbage(struct rss_breakdown *breakdown, const struct file_summary *file)
{
    double garbage = fmax(breakdown->bytes[RSS_LIVE] - old_bytes(file), 0);
    breakdown->bytes[RSS_LIVE] -= garbage;
    breakdown->bytes[RSS_GARBAGE] += garbage;
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct rss_account *rss = context;
    if (event->kind == MEMGC_TRACE_USAGE) {
        rss->seen = true;
        rss->free_is_known |= event->usage.held_bytes > 0;
        rss->file_end = break_down(&event->usage, &rss->analysis->file);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        rss->has_snapshot = true;
        take_out_garbage(&rss->file_end, &rss->analysis->file);
    }
    if (rss->file_end.bytes[RSS_TOTAL] >= rss->file_peak.bytes[RSS_TOTAL])
        rss->file_peak = rss->file_end;
}

static void file_ended(void *context)
{
    struct rss_account *rss = context;
    for (int part = 0; part < RSS_PARTS; part++) {
        rss->peak.bytes[part] += rss->file_peak.bytes[part];
        rss->end.bytes[part] += rss->file_end.bytes[part];
    }
    rss->file_peak = rss->file_end = (struct rss_breakdown){0};
}

void rss_account_observe(struct rss_account *rss, struct analysis *analysis)
{
    static const struct observer observer = {.extra_event = extra_event, .file_ended = file_ended};
    *rss = (struct rss_account){.analysis = analysis};
    analysis_observe(analysis, &observer, rss);
}
