/* The JSON trace events that Perfetto reads: pauses as slices of their threads, and memory as
 * counters of the process. They are written as the trace is read.
 *
 * Times are microseconds since the epoch, which lines several processes up. They are whole, since
 * Perfetto reads a fraction through a double, which at that size would make neighbours overlap.
 */
#include "tools/formats/format.h"

#include <inttypes.h>

/* Live bytes change at every event. Each such interval keeps only the highest and the last. */
enum { COUNTER_INTERVAL_US = 1000 };

struct counter_reading {
    uint64_t time_us;
    double bytes;
};

struct events {
    FILE *out;
    const struct file_summary *file;
    bool any_written;

    bool has_rss;
    bool interval_open;
    struct counter_reading highest;
    struct counter_reading last;
};

/* Writes all but the event's closing brace. Perfetto takes the thread whose id is the process's for
 * the main one, which stands in for a thread that is unknown. */
static void begin_event(struct events *events, char phase, const char *name, uint64_t thread,
                        uint64_t time_us)
{
    const struct memgc_trace_info *info = &events->file->info;
    fputs(events->any_written ? ",\n" : "{\"traceEvents\":[\n", events->out);
    fprintf(events->out,
            "{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu64
            ",\"ts\":%" PRIu64,
            phase, name, info->pid, thread ? thread : info->pid, info->start_us + time_us);
    events->any_written = true;
}

/* Perfetto counts an empty name as a fault in the file. */
static void put_name(struct events *events, const char *what, uint64_t thread, const char *name)
{
    begin_event(events, 'M', what, thread, events->file->now_us);
    fputs(",\"args\":{\"name\":", events->out);
    export_quote(events->out, *name ? name : "<unknown>");
    fputs("}}", events->out);
}

static void put_counter(struct events *events, const char *name, struct counter_reading reading)
{
    begin_event(events, 'C', name, 0, reading.time_us);
    fprintf(events->out, ",\"args\":{\"bytes\":%.0f}}", reading.bytes > 0 ? reading.bytes : 0);
}

static void put_pause(struct events *events, const struct memgc_trace_pause *pause)
{
    static const char *const names[] = {
        [MEMGC_TRACE_PAUSE_MINOR] = "minor pause",
        [MEMGC_TRACE_PAUSE_SLICE] = "slice pause",
        [MEMGC_TRACE_PAUSE_MAJOR] = "major pause",
    };
    uint64_t start_us = pause->start_ns / 1000;
    uint64_t duration_us = (pause->start_ns % 1000 + pause->duration_ns) / 1000;
    begin_event(events, 'X', names[pause->kind], pause->thread, start_us);
    fprintf(events->out,
            ",\"dur\":%" PRIu64 ",\"cat\":\"gc\",\"args\":{\"duration_ns\":%" PRIu64
            ",\"promoted_bytes\":%" PRIu64 ",\"cause\":",
            duration_us, pause->duration_ns,
            pause->promoted_words * (events->file->info.word_bits / 8));
    export_quote(events->out, pause->cause);
    fputs("}}", events->out);
}

static void put_usage(struct events *events, const struct memgc_trace_usage *usage)
{
    uint64_t now_us = events->file->now_us;
    events->has_rss = true;
    put_counter(events, "RSS", (struct counter_reading){now_us, usage_resident_bytes(usage)});
    if (usage->held_bytes > 0) {
        put_counter(events, "heap held", (struct counter_reading){now_us, usage->held_bytes});
        put_counter(events, "heap free", (struct counter_reading){now_us, usage->free_bytes});
    }
}

static void put_drops(struct events *events, const struct memgc_trace_drops *drops)
{
    begin_event(events, 'i', "dropped", 0, events->file->now_us);
    fprintf(events->out,
            ",\"s\":\"p\",\"args\":{\"samples\":%" PRIu64 ",\"cpu_samples\":%" PRIu64
            ",\"other_events\":%" PRIu64 "}}",
            drops->samples, drops->cpu_samples, drops->other_events);
}

static void close_interval(void *context)
{
    struct events *events = context;
    if (!events->interval_open)
        return;
    if (events->highest.bytes > events->last.bytes)
        put_counter(events, "live", events->highest);
    put_counter(events, "live", events->last);
    events->interval_open = false;
}

/* A counter keeps its last value to the end of the view, so those of an ended process are closed.
 */
static void end_file(void *context)
{
    struct events *events = context;
    close_interval(events);
    if (!events->file->process->ended_early)
        return;
    const struct counter_reading nothing = {events->file->now_us, 0};
    if (events->last.bytes > 0)
        put_counter(events, "live", nothing);
    if (events->has_rss)
        put_counter(events, "RSS", nothing);
}

static void follow_live_bytes(struct events *events)
{
    struct counter_reading reading = {events->file->now_us, events->file->live_bytes};
    if (reading.bytes == events->last.bytes)
        return;
    if (reading.time_us / COUNTER_INTERVAL_US != events->last.time_us / COUNTER_INTERVAL_US)
        close_interval(events);
    if (!events->interval_open || reading.bytes > events->highest.bytes)
        events->highest = reading;
    events->last = reading;
    events->interval_open = true;
}

static void put_event(void *context, const struct memgc_trace_event *event)
{
    struct events *events = context;
    switch (event->kind) {
    case MEMGC_TRACE_INFO:
        events->last = (struct counter_reading){0};
        events->has_rss = false;
        put_name(events, "process_name", 0, event->info.executable);
        break;
    case MEMGC_TRACE_THREAD:
        put_name(events, "thread_name", event->thread.id, event->thread.name);
        break;
    case MEMGC_TRACE_PAUSE:
        put_pause(events, &event->pause);
        break;
    case MEMGC_TRACE_USAGE:
        put_usage(events, &event->usage);
        break;
    case MEMGC_TRACE_DROPS:
        put_drops(events, &event->drops);
        break;
    default:
        follow_live_bytes(events);
    }
}

void export_perfetto(struct export_job *job)
{
    static const struct observer observer = {.event = put_event, .file_ended = end_file};
    struct events events = {.out = job->out, .file = &job->analysis->file};
    analysis_observe(job->analysis, &observer, &events);
    if (job->read(job))
        fputs(events.any_written ? "\n]}\n" : "{\"traceEvents\":[]}\n", job->out);
}
