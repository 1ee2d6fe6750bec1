/* The few lines with which a report opens. */
#include "tools/commands/report/sections.h"

#include <inttypes.h>

static void print_source(const struct analysis *analysis)
{
    const struct summary *summary = &analysis->summary;
    const struct file_summary *file = &analysis->file;
    struct human duration = human_duration(1000.0 * (double)summary->duration_us);
    if (summary->files > 1) {
        view_field("Traces", "%zu, added up", summary->files);
    } else {
        view_field("Program", "%s (process %" PRIu64 ")", file->info.executable, file->info.pid);
        view_field("Sampled", "%.0f times, at a rate of %g",
                   summary->weights[MEASURE_ALLOCATED].samples, file->info.rate);
    }
    if (summary->files == 1 && file->window_us > 0)
        view_field("Duration", "the last %s of %s; older blocks count only as live", duration.text,
                   human_duration(1000.0 * (double)file->now_us).text);
    else
        view_field("Duration", "%s%s", duration.text,
                   summary->growing_files > 0 ? " so far; the recording goes on" : "");
}

static struct human bytes_of(const struct summary *summary, enum measure measure)
{
    const struct weight weight =
        measure == MEASURE_PEAK ? summary_peak(summary) : summary->weights[measure];
    return view_estimate(measure, &weight);
}

static void print_heap(const struct analysis *analysis)
{
    const struct summary *summary = &analysis->summary;
    const struct weight *allocated = &summary->weights[MEASURE_ALLOCATED];
    double seconds = (double)summary->duration_us / 1e6;
    view_field("Allocated", "%s in %s objects, %s/s", bytes_of(summary, MEASURE_ALLOCATED).text,
               human_count(allocated->objects).text,
               human_bytes(seconds > 0 ? allocated->bytes / seconds : 0).text);

    if (analysis->file.process->peak_is_given)
        view_field("Peak", "%s in all the processes together, at %s",
                   bytes_of(summary, MEASURE_PEAK).text,
                   human_duration(1000.0 * (double)analysis->file.process->peak_us).text);
    else if (summary->files > 1)
        view_field("Peak", "%s, each process at its own", bytes_of(summary, MEASURE_PEAK).text);
    else
        view_field("Peak", "%s, at %s", bytes_of(summary, MEASURE_PEAK).text,
                   human_duration(1000.0 * (double)analysis->file.peak_us).text);

    if (summary->ended_live.samples > 0)
        view_field("Live at end", "%s, of which %s was in %zu process%s that had ended",
                   bytes_of(summary, MEASURE_LIVE).text,
                   human_bytes(summary->ended_live.bytes).text, summary->ended_files,
                   summary->ended_files == 1 ? "" : "es");
    else if (summary->weights[MEASURE_YOUNG].samples > 0)
        view_field("Live at end", "%s, of which %s is young and may be garbage",
                   bytes_of(summary, MEASURE_LIVE).text,
                   human_bytes(summary->weights[MEASURE_YOUNG].bytes).text);
    else
        view_field("Live at end", "%s", bytes_of(summary, MEASURE_LIVE).text);

    if (summary->has_minor_heap)
        view_field("Promoted", "%s, %s of what was allocated",
                   bytes_of(summary, MEASURE_PROMOTED).text,
                   human_percent(summary->weights[MEASURE_PROMOTED].bytes / allocated->bytes).text);
}

static void print_time(const struct summary *summary)
{
    double paused_ns = (double)summary->paused_ns;
    if (summary->pauses > 0)
        view_field("Pauses", "%" PRIu64 ", taking %s of the time; the longest %s", summary->pauses,
                   human_percent(paused_ns / 1000 / (double)summary->collected_us).text,
                   human_duration((double)summary->longest_pause_ns).text);

    const struct weight *cpu = &summary->weights[MEASURE_CPU];
    if (cpu->samples > 0)
        view_field("CPU", "%s, %s of it in the collector", view_estimate(MEASURE_CPU, cpu).text,
                   human_percent(summary->weights[MEASURE_COLLECTOR].ns / cpu->ns).text);
}

static void print_losses(const struct summary *summary)
{
    const struct memgc_trace_drops *drops = &summary->drops;
    bool incomplete = missing_print(summary);
    if (drops->samples > 0 || drops->cpu_samples > 0 || drops->other_events > 0)
        view_field("Dropped",
                   "%" PRIu64 " allocation samples, %" PRIu64 " CPU samples, %" PRIu64
                   " other events",
                   drops->samples, drops->cpu_samples, drops->other_events);
    else if (!incomplete)
        view_field("Dropped", "nothing");
    if (summary->cut_stacks > 0)
        view_field("Cut stacks", "%" PRIu64 " lack their outer frames", summary->cut_stacks);
}

void summary_print(const struct analysis *analysis, bool filtered)
{
    print_source(analysis);
    if (analysis->summary.endings.attached_files > 0)
        view_field("Attached", "blocks from before that are unknown, and in none of these figures");
    if (filtered)
        view_field("Filtered", "these figures are of what passes the filters");
    print_heap(analysis);
    print_time(&analysis->summary);
    endings_print(&analysis->summary.endings);
    print_losses(&analysis->summary);
}

json_t *summary_json(const struct analysis *analysis)
{
    const struct summary *summary = &analysis->summary;
    const struct weight *weights = summary->weights;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"files", (double)summary->files},
        {"incomplete_files", (double)summary->incomplete_files},
        {"duration_ns", 1000.0 * (double)summary->duration_us},
        {"allocated_bytes", weights[MEASURE_ALLOCATED].bytes},
        {"peak_bytes", summary_peak(summary).bytes},
        {"live_bytes", weights[MEASURE_LIVE].bytes},
        {"ended_live_bytes", summary->ended_live.bytes},
        {"young_bytes", weights[MEASURE_YOUNG].bytes},
        {"promoted_bytes", weights[MEASURE_PROMOTED].bytes},
        {"pauses", (double)summary->pauses},
        {"paused_ns", (double)summary->paused_ns},
        {"cpu_ns", weights[MEASURE_CPU].ns},
        {"collector_ns", weights[MEASURE_COLLECTOR].ns},
        {"dropped_samples", (double)summary->drops.samples},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < sizeof figures / sizeof figures[0]; i++)
        json_object_set_new(object, figures[i].key, json_rounded(figures[i].value));
    endings_add_json(object, &summary->endings);
    return object;
}
