#include "tools/formats/metrics.h"

#include "tools/analysis/groups.h"
#include "tools/analysis/rss/account.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FUNCTIONS_SHOWN = 10, LABEL_BYTES = 256 };

static const char *const rss_parts[RSS_TOTAL] = {
    [RSS_LIVE] = "live", [RSS_EARLIER] = "before_attach", [RSS_GARBAGE] = "garbage",
    [RSS_FREE] = "free", [RSS_UNSAMPLED] = "overhead",    [RSS_STACKS] = "stack",
    [RSS_DATA] = "data", [RSS_ANONYMOUS] = "anonymous",   [RSS_MAPPED] = "mapped",
    [RSS_OWN] = "own",   [RSS_REST] = "unexplained",
};

static const char *const pause_kinds[PAUSE_KINDS] = {[MEMGC_TRACE_PAUSE_MINOR] = "minor",
                                                     [MEMGC_TRACE_PAUSE_SLICE] = "slice",
                                                     [MEMGC_TRACE_PAUSE_MAJOR] = "major"};

static void begin_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP memgc_%s %s\n# TYPE memgc_%s %s\n", name, help, name, type);
}

static void put_single(FILE *out, const char *name, const char *type, double value,
                       const char *help)
{
    begin_family(out, name, type, help);
    fprintf(out, "memgc_%s %.0f\n", name, value);
}

static void put_labelled(FILE *out, const char *name, const char *label, const char *text,
                         double value)
{
    char safe[LABEL_BYTES];
    text_escape(safe, sizeof safe, text);
    fprintf(out, "memgc_%s{%s=\"", name, label);
    for (const char *c = safe; *c; c++) {
        if (*c == '"' || *c == '\\')
            putc('\\', out);
        putc(*c, out);
    }
    fprintf(out, "\"} %.0f\n", value);
}

static void put_totals(FILE *out, const struct summary *summary)
{
    const struct weight *live = &summary->weights[MEASURE_LIVE];
    const struct weight *allocated = &summary->weights[MEASURE_ALLOCATED];
    put_single(out, "live_bytes", "gauge", live->bytes, "Estimated bytes in live blocks.");
    put_single(out, "live_error_bytes", "gauge", live->samples > 0 ? weight_error(live) : 0,
               "Half the width of the 95% interval of memgc_live_bytes.");
    put_single(out, "live_objects", "gauge", live->objects, "Estimated live blocks.");
    put_single(out, "allocated_bytes_total", "counter", allocated->bytes,
               "Estimated bytes allocated.");
    put_single(out, "allocated_objects_total", "counter", allocated->objects,
               "Estimated blocks allocated.");
    put_single(out, "promoted_bytes_total", "counter", summary->weights[MEASURE_PROMOTED].bytes,
               "Estimated bytes promoted out of a minor heap.");
}

/* A series may appear only once, so of functions whose labels would be equal only the largest is
 * shown. */
static void put_functions(FILE *out, const struct analysis *analysis)
{
    begin_family(out, "function_live_bytes", "gauge",
                 "Estimated live bytes of the functions that hold the most.");
    struct groups groups = {.analysis = analysis, .grouping = GROUP_FUNCTION};
    groups_add_up(&groups);
    size_t count;
    struct ranked *ranked = groups_rank(&groups, MEASURE_LIVE, &count);
    struct interner shown = {0};
    for (size_t i = 0; i < count && shown.count < FUNCTIONS_SHOWN; i++) {
        const char *function = groups.items[ranked[i].group].frame.function;
        char label[LABEL_BYTES];
        text_escape(label, sizeof label, function);
        size_t known = shown.count;
        if (intern(&shown, label, strlen(label)) == known)
            put_labelled(out, "function_live_bytes", "function", function, ranked[i].weight.bytes);
    }
    interner_free(&shown);
    free(ranked);
    groups_free(&groups);
}

static void put_resident(FILE *out, const struct footprint *footprint)
{
    const struct rss_breakdown breakdown = rss_break_down(footprint);
    if (breakdown.bytes[RSS_TOTAL] == 0)
        return;
    put_single(out, "resident_bytes", "gauge", breakdown.bytes[RSS_TOTAL],
               "The resident set, in which a shared page counts once.");
    begin_family(out, "resident_part_bytes", "gauge", "Where the resident set went.");
    for (int part = 0; part < RSS_TOTAL; part++)
        if (breakdown.bytes[part] != 0)
            put_labelled(out, "resident_part_bytes", "part", rss_parts[part],
                         breakdown.bytes[part]);
}

static void put_pauses(FILE *out, const struct follower_counts *counts)
{
    begin_family(out, "pause_seconds", "histogram", "The pauses of the collector.");
    for (int kind = 0; kind < PAUSE_KINDS; kind++) {
        const char *name = pause_kinds[kind];
        uint64_t count = 0;
        for (int bucket = 0; bucket < PAUSE_BUCKETS; bucket++) {
            char bound[32] = "+Inf";
            if (bucket < PAUSE_BUCKETS - 1)
                snprintf(bound, sizeof bound, "%g", (double)pause_bucket_bounds_ns[bucket] / 1e9);
            count += counts->pauses[kind][bucket];
            fprintf(out, "memgc_pause_seconds_bucket{kind=\"%s\",le=\"%s\"} %" PRIu64 "\n", name,
                    bound, count);
        }
        fprintf(out, "memgc_pause_seconds_sum{kind=\"%s\"} %.9f\n", name,
                (double)counts->pause_ns[kind] / 1e9);
        fprintf(out, "memgc_pause_seconds_count{kind=\"%s\"} %" PRIu64 "\n", name, count);
    }
}

static void put_losses(FILE *out, const struct memgc_trace_drops *drops,
                       const struct follower_counts *counts)
{
    begin_family(out, "dropped_total", "counter", "Events that the recording dropped.");
    put_labelled(out, "dropped_total", "kind", "samples", (double)drops->samples);
    put_labelled(out, "dropped_total", "kind", "cpu_samples", (double)drops->cpu_samples);
    put_labelled(out, "dropped_total", "kind", "other_events", (double)drops->other_events);
    put_single(out, "unrecorded_processes", "gauge", (double)counts->unrecorded_processes,
               "Processes of the run that could not be recorded.");
    put_single(out, "removed_traces", "gauge", (double)counts->removed_traces,
               "Traces of the run that --max-size has removed.");
    begin_family(out, "missed_seconds_total", "counter",
                 "Time that the flight recorder dropped before the server had read it.");
    fprintf(out, "memgc_missed_seconds_total %.6f\n", (double)counts->missed_us / 1e6);
}

void metrics_write(FILE *out, const struct run_follower *run)
{
    const struct analysis *total = run->total.analysis;
    if (total->file.info.executable) {
        begin_family(out, "program_info", "gauge", "The program that has allocated most.");
        put_labelled(out, "program_info", "program", total->file.info.executable, 1);
    }
    put_single(out, "running_processes", "gauge", (double)run->running_count,
               "Processes that are being recorded.");
    put_totals(out, &total->summary);
    put_functions(out, total);
    put_resident(out, &run->footprint);
    put_pauses(out, &run->counts);
    put_losses(out, &total->summary.drops, &run->counts);
}
