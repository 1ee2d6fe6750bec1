/* The report's account of the resident set. */
#include "tools/commands/report/sections.h"

static const struct {
    const char *key;
    const char *meaning;
} parts[RSS_PARTS] = {
    [RSS_LIVE] = {"live_bytes", "live blocks, as sampled"},
    [RSS_GARBAGE] = {"garbage_bytes", "garbage that a snapshot found"},
    [RSS_FREE] = {"free_bytes", "free space that the collector or allocator holds"},
    [RSS_MAPPED] = {"mapped_bytes", "mapped files and shared memory"},
    [RSS_OWN] = {"own_bytes", "memgc's own"},
    [RSS_REST] = {"unexplained_bytes", "the rest: stacks, data, overheads, other mappings"},
    [RSS_TOTAL] = {"rss_bytes", "resident in all"},
};

void rss_print(const struct rss_account *rss)
{
    if (!rss->seen)
        return;
    view_heading("Where RSS went");
    view_dim_line("%11s %11s", "at its peak", "last seen");
    for (int part = 0; part < RSS_PARTS; part++) {
        if (part == RSS_FREE && !rss->free_is_known)
            printf("%11s %11s  %s\n", "unknown", "unknown", parts[part].meaning);
        else if (part != RSS_GARBAGE || rss->has_snapshot)
            printf("%11s %11s  %s\n", human_bytes(rss->peak.bytes[part]).text,
                   human_bytes(rss->end.bytes[part]).text, parts[part].meaning);
    }
    if (rss->peak.bytes[RSS_REST] < 0 || rss->end.bytes[RSS_REST] < 0)
        view_dim_line("A rest below zero is sampling error, or memory that is allocated but not "
                      "resident.");
}

static json_t *breakdown_json(const struct rss_account *rss, const struct rss_breakdown *breakdown)
{
    json_t *object = json_object();
    for (int part = 0; part < RSS_PARTS; part++) {
        bool known = part != RSS_FREE || rss->free_is_known;
        json_object_set_new(object, parts[part].key,
                            known ? json_rounded(breakdown->bytes[part]) : json_null());
    }
    return object;
}

json_t *rss_json(const struct rss_account *rss)
{
    if (!rss->seen)
        return json_null();
    return json_pack("{so so}", "peak", breakdown_json(rss, &rss->peak), "end",
                     breakdown_json(rss, &rss->end));
}
