/* memgc info: what a trace says of itself, and counts of what it holds. */
#include "tools/commands/view/view.h"
#include "trace/locks.h"

#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

enum { OPTION_JSON = OPTION_LONG };

static const struct cli_option options[] = {
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct trace_counts {
    struct analysis *analysis;
    uint64_t events[MEMGC_TRACE_TALLY + 1];
    uint64_t samples[MEMGC_TRACE_EXTERNAL + 1];
    size_t deepest;
    bool whole;
    json_t *modules;
    struct trace_list run; /* this trace, and then those that views read with it */
};

static void count(struct trace_counts *counts, struct memgc_trace_event event)
{
    counts->events[event.kind]++;
    if (event.kind == MEMGC_TRACE_ALLOCATION) {
        counts->samples[event.allocation.heap] += event.allocation.samples;
        counts->deepest = MAX(counts->deepest, event.allocation.stack.depth);
        event.allocation.stack.depth = event.allocation.stack.common_prefix = 0;
    } else if (event.kind == MEMGC_TRACE_MODULE) {
        json_array_append_new(counts->modules,
                              json_pack("{so so}", "path", json_text(event.module.path), "build_id",
                                        json_text(event.module.build_id)));
    }
    /* The analysis sees no stacks, which it would look up names for, and no root paths: these
     * figures are the file's own, as any reader would count them. */
    if (event.kind != MEMGC_TRACE_CPU_SAMPLE && event.kind != MEMGC_TRACE_PATH)
        analysis_add(counts->analysis, &event);
}

static uint64_t total_samples(const struct trace_counts *counts)
{
    const uint64_t *samples = counts->samples;
    return samples[MEMGC_TRACE_MINOR] + samples[MEMGC_TRACE_MAJOR] + samples[MEMGC_TRACE_EXTERNAL];
}

static void set_count(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)MIN(value, INT64_MAX)));
}

static void print_json(const struct trace_counts *counts)
{
    const struct summary *summary = &counts->analysis->summary;
    const struct memgc_trace_info *info = &counts->analysis->file.info;
    json_t *json = json_pack(
        "{si sf si so so so so sb}", "version", (int)info->version, "sample_rate", info->rate,
        "word_size", (int)info->word_bits, "executable", json_text(info->executable), "host",
        json_text(info->host), "runtime_parameters", json_text(info->parameters), "context",
        json_text(info->context), "complete", counts->whole);
    set_count(json, "pid", info->pid);
    set_count(json, "start_us", info->start_us);
    set_count(json, "window_start_ns", 1000 * counts->analysis->file.window_us);
    set_count(json, "duration_ns", 1000 * summary->duration_us);
    set_count(json, "alloc_events", counts->events[MEMGC_TRACE_ALLOCATION]);
    set_count(json, "promote_events", counts->events[MEMGC_TRACE_PROMOTION]);
    set_count(json, "collect_events", counts->events[MEMGC_TRACE_DEATH]);
    set_count(json, "total_samples", total_samples(counts));

    json_t *sources = json_object();
    set_count(sources, "minor", counts->samples[MEMGC_TRACE_MINOR]);
    set_count(sources, "major", counts->samples[MEMGC_TRACE_MAJOR]);
    set_count(sources, "external", counts->samples[MEMGC_TRACE_EXTERNAL]);
    json_object_set_new(json, "samples_by_source", sources);

    json_object_set_new(json, "live_samples_at_end",
                        json_rounded(summary->weights[MEASURE_LIVE].samples));
    set_count(json, "peak_live_samples", counts->analysis->file.most_samples);
    set_count(json, "max_backtrace_length", counts->deepest);
    set_count(json, "dropped_samples", summary->drops.samples);
    set_count(json, "dropped_cpu_samples", summary->drops.cpu_samples);
    set_count(json, "dropped_other_events", summary->drops.other_events);
    set_count(json, "cpu_samples", counts->events[MEMGC_TRACE_CPU_SAMPLE]);
    set_count(json, "pauses", summary->pauses);
    set_count(json, "snapshots", counts->events[MEMGC_TRACE_PATHS_END]);
    json_object_set(json, "modules", counts->modules);

    json_t *notes = json_array();
    for (size_t i = 0; i < summary->note_count; i++)
        json_array_append_new(notes, json_text(summary->notes[i]));
    json_object_set_new(json, "notes", notes);

    json_t *others = json_array();
    for (size_t i = 1; i < counts->run.count; i++)
        json_array_append_new(others, json_text(counts->run.paths[i]));
    json_object_set_new(json, "other_traces", others);
    json_print(json);
}

static const char *describe_state(const struct trace_counts *counts)
{
    if (counts->whole)
        return "";
    return trace_is_being_recorded(counts->run.paths[0]) ? "; still being recorded"
                                                         : "; incomplete";
}

static void print_header(const struct trace_counts *counts)
{
    const struct memgc_trace_info *info = &counts->analysis->file.info;
    view_field("Format", "memtrace %u%s%s", info->version,
               info->extended ? ", with memgc's records" : "", describe_state(counts));
    view_field("Program", "%s (process %" PRIu64 " on %s)", info->executable, info->pid,
               info->host);
    if (counts->run.count > 1)
        view_field("Run", "%zu traces; these counts are of the first alone", counts->run.count);
    if (*info->parameters)
        view_field("Runtime", "%s", info->parameters);
    if (*info->context)
        view_field("Context", "%s", info->context);

    char date[64];
    struct tm parts;
    time_t seconds = (time_t)(info->start_us / 1000000);
    if (gmtime_r(&seconds, &parts) && strftime(date, sizeof date, "%F %T UTC", &parts))
        view_field("Started", "%s", date);
    view_field("Duration", "%s",
               human_duration(1000.0 * (double)counts->analysis->summary.duration_us).text);
    if (info->rate > 0)
        view_field("Rate", "a sample for every %s allocated, or %g per %u-bit word",
                   human_bytes(counts->analysis->file.sample_bytes).text, info->rate,
                   info->word_bits);
}

static void print_text(const struct trace_counts *counts)
{
    const struct summary *summary = &counts->analysis->summary;
    const uint64_t *events = counts->events;
    print_header(counts);
    view_field("Events", "%" PRIu64 " allocations, %" PRIu64 " promotions, %" PRIu64 " deaths",
               events[MEMGC_TRACE_ALLOCATION], events[MEMGC_TRACE_PROMOTION],
               events[MEMGC_TRACE_DEATH]);
    view_field("Samples",
               "%" PRIu64 ": %" PRIu64 " in a minor heap, %" PRIu64 " in a major heap, %" PRIu64
               " external, as from malloc",
               total_samples(counts), counts->samples[MEMGC_TRACE_MINOR],
               counts->samples[MEMGC_TRACE_MAJOR], counts->samples[MEMGC_TRACE_EXTERNAL]);
    view_field("Live", "%" PRIu64 " samples at the most, %.0f at the end",
               counts->analysis->file.most_samples, summary->weights[MEASURE_LIVE].samples);
    view_field("Stacks", "%zu frames at the most", counts->deepest);
    if (!counts->analysis->file.info.extended)
        return;

    view_field("Pauses", "%" PRIu64, summary->pauses);
    view_field("CPU samples", "%" PRIu64, events[MEMGC_TRACE_CPU_SAMPLE]);
    view_field("Snapshots", "%" PRIu64 " of root paths", events[MEMGC_TRACE_PATHS_END]);
    view_field("Modules", "%" PRIu64, events[MEMGC_TRACE_MODULE]);
    view_field("Dropped",
               "%" PRIu64 " allocation samples, %" PRIu64 " CPU samples, %" PRIu64 " other events",
               summary->drops.samples, summary->drops.cpu_samples, summary->drops.other_events);
    for (size_t i = 0; i < summary->note_count; i++)
        view_field("Note", "%s", summary->notes[i]);
}

static enum trace_outcome describe(void *context, const char *path, bool among_others)
{
    bool json = *(bool *)context;
    if (among_others && !json)
        view_heading("%s", path);
    struct trace_file *file = trace_file_open(path, TRACE_FILE_WHOLE, &view_listener);
    if (!file)
        return TRACE_UNREADABLE;

    struct trace_counts counts = {.analysis = analysis_create(NULL, ANALYSIS_SITES),
                                  .modules = json_array()};
    for (const struct memgc_trace_event *event; (event = trace_file_next(file));)
        count(&counts, *event);
    analysis_end_file(counts.analysis);
    counts.whole = trace_file_is_whole(file);
    trace_list_add(&counts.run, (char *const *)&path, 1, &trace_no_listener);

    enum trace_outcome outcome = trace_file_close(file);
    if (outcome != TRACE_UNREADABLE)
        (json ? print_json : print_text)(&counts);
    json_decref(counts.modules);
    trace_list_free(&counts.run);
    analysis_destroy(counts.analysis);
    return outcome;
}

static int run(struct cli_args *args)
{
    bool json = false;
    while (cli_next_option(args) == OPTION_JSON)
        json = true;
    cli_expect_operands(args, 1, 1, "trace file");
    return view_each_trace(args->operands[0], describe, &json);
}

const struct command info_command = {
    .name = "info",
    .summary = "describe a trace, and count what it holds",
    .usage = "[--json] FILE",
    .examples = "memgc info app.ctf\n"
                "memgc info --json app.ctf.gz | jq .dropped_samples\n",
    .options = options,
    .run = run,
};
