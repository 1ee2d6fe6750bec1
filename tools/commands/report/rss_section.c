/* The report's account of the resident set. */
#include "tools/commands/report/sections.h"

static const struct {
    const char *key;
    const char *meaning;
} parts[RSS_PARTS] = {
    [RSS_LIVE] = {"live_bytes", "live blocks, as sampled"},
    [RSS_EARLIER] = {"before_attach_bytes", "blocks from before the attach, sites unknown"},
    [RSS_GARBAGE] = {"garbage_bytes", "garbage that a snapshot found"},
    [RSS_FREE] = {"free_bytes", "free space that the collector or allocator holds"},
    [RSS_UNSAMPLED] = {"overhead_bytes",
                       "other blocks that the allocator counts, and their headers"},
    [RSS_STACKS] = {"stack_bytes", "thread stacks"},
    [RSS_DATA] = {"data_bytes", "data of the program and its libraries"},
    [RSS_ANONYMOUS] = {"anonymous_bytes", "other anonymous mappings"},
    [RSS_MAPPED] = {"mapped_bytes", "mapped files and shared memory"},
    [RSS_OWN] = {"own_bytes", "memgc's own"},
    [RSS_REST] = {"unexplained_bytes", "not accounted for"},
    [RSS_TOTAL] = {"rss_bytes", "resident in all"},
};

static struct human cell(const struct rss_breakdown *breakdown, int part)
{
    return rss_is_known(breakdown, part) ? human_bytes(breakdown->bytes[part])
                                         : (struct human){"unknown"};
}

static void print_staleness(const struct rss_breakdown *breakdown, const char *when)
{
    if (breakdown->stale_us > 0)
        view_dim_line("%s, an allocator's reading was %s old and blocks had been freed since, so "
                      "its free space is not accounted for.",
                      when, human_duration(1000 * breakdown->stale_us).text);
}

static void print_remarks(const struct rss_account *rss)
{
    if (rss->analysis->summary.files > 1 && rss->unshared_files > 0)
        view_dim_line("%zu of the traces cannot tell which pages they share, so this sum is rough.",
                      rss->unshared_files);
    else if (rss->is_of_tree)
        view_dim_line("A process counts while it lives, and a page that several share counts "
                      "once.");
    if (rss_is_attached(rss))
        view_dim_line("What the program had mapped for itself before the attach is among the other "
                      "mappings, or not accounted for.");
    print_staleness(&rss->peak, "At the peak");
    print_staleness(&rss->end, "When last seen");
    /* The parts are read at slightly different times, which needs no remark. */
    if (rss->peak.bytes[RSS_REST] < -0.01 * rss->peak.bytes[RSS_TOTAL] ||
        rss->end.bytes[RSS_REST] < -0.01 * rss->end.bytes[RSS_TOTAL])
        view_dim_line("A figure below zero is sampling error, or memory that the allocator "
                      "counts and that is not resident.");
    double unseen = rss_unseen_bytes(rss);
    if (unseen > 0)
        printf("%s of the peak came from an allocator that memgc cannot see, or straight from "
               "mmap.\n",
               human_bytes(unseen).text);
}

void rss_print(const struct rss_account *rss)
{
    if (!rss->seen)
        return;
    bool has_page_counts = rss->peak.has_page_counts || rss->end.has_page_counts;
    view_heading("Where RSS went");
    view_dim_line("%11s %11s", "at its peak", "last seen");
    for (int part = 0; part < RSS_PARTS; part++) {
        if (!rss_has_part(rss, part))
            continue;
        printf("%11s %11s  %s%s\n", cell(&rss->peak, part).text, cell(&rss->end, part).text,
               parts[part].meaning,
               part == RSS_REST && !has_page_counts ? ": stacks, data, overheads, other mappings"
                                                    : "");
    }
    print_remarks(rss);
}

static json_t *breakdown_json(const struct rss_breakdown *breakdown, bool attached)
{
    json_t *object = json_object();
    for (int part = 0; part < RSS_PARTS; part++) {
        if (part == RSS_EARLIER ? attached
                                : breakdown->has_page_counts || !rss_needs_page_counts(part))
            json_object_set_new(object, parts[part].key,
                                rss_is_known(breakdown, part) ? json_rounded(breakdown->bytes[part])
                                                              : json_null());
    }
    if (breakdown->stale_us > 0)
        json_object_set_new(object, "stale_reading_ns", json_rounded(1000 * breakdown->stale_us));
    return object;
}

json_t *rss_json(const struct rss_account *rss)
{
    if (!rss->seen)
        return json_null();
    return json_pack("{so so}", "peak", breakdown_json(&rss->peak, rss_is_attached(rss)), "end",
                     breakdown_json(&rss->end, rss_is_attached(rss)));
}
