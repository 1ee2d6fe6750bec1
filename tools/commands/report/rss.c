#include "tools/commands/report/rss.h"

#include "tools/commands/view/view.h"
#include "tools/support/memory.h"

#include <math.h>

enum part {
    PART_LIVE,
    PART_GARBAGE,
    PART_FREE,
    PART_MAPPED,
    PART_OWN,
    PART_REST,
    PART_TOTAL,
    PART_COUNT
};

static const struct {
    const char *key;
    const char *meaning;
} parts[PART_COUNT] = {
    [PART_LIVE] = {"live_bytes", "live blocks, as sampled"},
    [PART_GARBAGE] = {"garbage_bytes", "garbage that a snapshot found"},
    [PART_FREE] = {"free_bytes", "free space that the collector or allocator holds"},
    [PART_MAPPED] = {"mapped_bytes", "mapped files and shared memory"},
    [PART_OWN] = {"own_bytes", "memgc's own"},
    [PART_REST] = {"unexplained_bytes", "the rest: stacks, data, overheads, other mappings"},
    [PART_TOTAL] = {"rss_bytes", "resident in all"},
};

struct breakdown {
    double bytes[PART_COUNT];
};

struct rss {
    const struct analysis *analysis;
    bool seen;
    bool free_is_known;
    bool has_snapshot;
    struct breakdown file_peak;
    struct breakdown file_end;
    struct breakdown peak; /* summed over the files, as is `end` */
    struct breakdown end;
};

/* The minor heap is left out, since a collector counts the whole of that as free. */
static double old_bytes(const struct file_summary *file)
{
    return fmax(file->live_bytes - file->young_bytes, 0);
}

static struct breakdown break_down(const struct memgc_trace_usage *usage,
                                   const struct file_summary *file)
{
    struct breakdown breakdown;
    double *bytes = breakdown.bytes;
    double shared = (double)usage->shared_bytes;
    bytes[PART_TOTAL] = (double)usage->anonymous_bytes + (double)usage->file_bytes + shared;
    bytes[PART_LIVE] = old_bytes(file);
    bytes[PART_GARBAGE] = file->garbage_bytes;
    bytes[PART_OWN] = (double)usage->own_bytes;
    /* Most of the recorder's memory is its pool, which is shared. */
    bytes[PART_MAPPED] = (double)usage->file_bytes + fmax(shared - bytes[PART_OWN], 0);

    double left = bytes[PART_TOTAL] - bytes[PART_LIVE] - bytes[PART_GARBAGE] - bytes[PART_MAPPED] -
                  bytes[PART_OWN];
    /* Free space is told of only now and then, and not all of it need be resident. */
    bytes[PART_FREE] = fmin((double)usage->free_bytes, fmax(left, 0));
    bytes[PART_REST] = left - bytes[PART_FREE];
    return breakdown;
}

/* The snapshot at exit comes just after the last look at the resident set, and tells how much of
 * what then seemed live was not. */
static void take_out_garbage(struct breakdown *breakdown, const struct file_summary *file)
{
    double garbage = fmax(breakdown->bytes[PART_LIVE] - old_bytes(file), 0);
    breakdown->bytes[PART_LIVE] -= garbage;
    breakdown->bytes[PART_GARBAGE] += garbage;
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct rss *rss = context;
    if (event->kind == MEMGC_TRACE_USAGE) {
        rss->seen = true;
        rss->free_is_known |= event->usage.held_bytes > 0;
        rss->file_end = break_down(&event->usage, &rss->analysis->file);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        rss->has_snapshot = true;
        take_out_garbage(&rss->file_end, &rss->analysis->file);
    }
    if (rss->file_end.bytes[PART_TOTAL] >= rss->file_peak.bytes[PART_TOTAL])
        rss->file_peak = rss->file_end;
}

static void file_ended(void *context)
{
    struct rss *rss = context;
    for (int part = 0; part < PART_COUNT; part++) {
        rss->peak.bytes[part] += rss->file_peak.bytes[part];
        rss->end.bytes[part] += rss->file_end.bytes[part];
    }
    rss->file_peak = rss->file_end = (struct breakdown){0};
}

struct rss *rss_observe(struct analysis *analysis)
{
    static const struct observer observer = {.extra_event = extra_event, .file_ended = file_ended};
    struct rss *rss = must_alloc(1, sizeof *rss);
    rss->analysis = analysis;
    analysis_observe(analysis, &observer, rss);
    return rss;
}

void rss_destroy(struct rss *rss)
{
    free(rss);
}

void rss_print(const struct rss *rss)
{
    if (!rss->seen)
        return;
    view_heading("Where RSS went");
    view_dim_line("%11s %11s", "at its peak", "last seen");
    for (int part = 0; part < PART_COUNT; part++) {
        if (part == PART_FREE && !rss->free_is_known)
            printf("%11s %11s  %s\n", "unknown", "unknown", parts[part].meaning);
        else if (part != PART_GARBAGE || rss->has_snapshot)
            printf("%11s %11s  %s\n", human_bytes(rss->peak.bytes[part]).text,
                   human_bytes(rss->end.bytes[part]).text, parts[part].meaning);
    }
    if (rss->peak.bytes[PART_REST] < 0 || rss->end.bytes[PART_REST] < 0)
        view_dim_line("A rest below zero is sampling error, or memory that is allocated but not "
                      "resident.");
}

static json_t *breakdown_json(const struct rss *rss, const struct breakdown *breakdown)
{
    json_t *object = json_object();
    for (int part = 0; part < PART_COUNT; part++) {
        bool known = part != PART_FREE || rss->free_is_known;
        json_object_set_new(object, parts[part].key,
                            known ? json_rounded(breakdown->bytes[part]) : json_null());
    }
    return object;
}

json_t *rss_json(const struct rss *rss)
{
    if (!rss->seen)
        return json_null();
    return json_pack("{so so}", "peak", breakdown_json(rss, &rss->peak), "end",
                     breakdown_json(rss, &rss->end));
}
