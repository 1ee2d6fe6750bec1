#include "tools/analysis/live/trace_follower.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    EVENTS_AT_ONCE = 200000, /* few enough that keys are answered while a long file is read */
    CHART_POINTS = 2048,
    QUIET_SECONDS = 10, /* after which a trace of memtrace's is taken to have ended */
};

const uint64_t pause_bucket_bounds_ns[] = {30000,     100000,     300000,    1000000,
                                           3000000,   10000000,   30000000,  100000000,
                                           300000000, 1000000000, 3000000000};

void watch_init(struct watch *watch, struct analysis *analysis, const struct filter *filter,
                const struct trace_listener *listener)
{
    *watch = (struct watch){.analysis = analysis,
                            .is_growing = true,
                            .is_behind = true,
                            .live_bytes = {.kind = SERIES_LEVEL, .limit = CHART_POINTS},
                            .pause_ns = {.kind = SERIES_MAXIMUM, .limit = CHART_POINTS},
                            .rates.analysis = analysis,
                            .filter = filter,
                            .listener = listener};
}

/* Why the path cannot be followed, or NULL. */
static const char *find_obstacle(const char *path, struct stat *status)
{
    bool piped = strcmp(path, "-") == 0;
    if (!piped && stat(path, status) != 0)
        return strerror(errno);
    if (!piped && S_ISDIR(status->st_mode))
        return "the folder holds no trace";
    return piped || !S_ISREG(status->st_mode) ? "only a regular file can be followed" : NULL;
}

struct watch *watch_open(const char *path, const struct filter *filter,
                         const struct trace_listener *listener)
{
    struct stat status = {0};
    const char *obstacle = find_obstacle(path, &status);
    if (obstacle != NULL) {
        char *message = must_format("%s: %s", path, obstacle);
        listener->problem(listener->context, true, message);
        free(message);
        return NULL;
    }
    struct trace_file *file = trace_file_open(path, TRACE_FILE_FOLLOW, listener);
    if (file == NULL)
        return NULL;

    struct watch *watch = must_alloc(1, sizeof *watch);
    watch_init(watch, analysis_create(filter, ANALYSIS_STACKS), filter, listener);
    watch->path = must_strdup(path);
    watch->file = file;
    watch->inode = status.st_ino;
    watch->seen = status;
    return watch;
}

enum trace_outcome watch_close(struct watch *watch)
{
    if (!watch->is_growing) {
        trace_file_stop_following(watch->file);
        while (trace_file_next(watch->file))
            continue;
    }
    rates_reset(&watch->rates);
    analysis_destroy(watch->analysis);
    enum trace_outcome outcome = trace_file_close(watch->file);
    series_clear(&watch->live_bytes);
    series_clear(&watch->pause_ns);
    free(watch->path);
    free(watch);
    return outcome;
}

/* A flight recorder renames a shorter file into place now and then, and a new recording may take
 * the name. The series are kept. */
static bool reopen(struct watch *watch, ino_t inode)
{
    struct trace_file *file = trace_file_open(watch->path, TRACE_FILE_FOLLOW, watch->listener);
    if (file == NULL)
        return false;
    if (!watch->is_restating) {
        watch->restated_us = watch->analysis->file.now_us;
        watch->restated_ties = watch->tied_events;
        watch->restated_start_us = watch->analysis->file.info.start_us;
    }
    watch->awaits_window = inode != watch->inode;
    watch->is_restating = watch->analysis->file.events > 0 || watch->is_restating;
    watch->tied_events = 0;
    watch->held = NULL;
    watch->footprint = (struct footprint_reader){0};
    analysis_destroy(watch->analysis);
    trace_file_close(watch->file);
    watch->file = file;
    watch->inode = inode;
    watch->rates.analysis = watch->analysis = analysis_create(watch->filter, ANALYSIS_STACKS);
    rates_reset(&watch->rates);
    return true;
}

static void count_event(struct watch_counts *counts, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_PAUSE) {
        int bucket = 0;
        while (bucket < PAUSE_BUCKETS - 1 &&
               event->pause.duration_ns > pause_bucket_bounds_ns[bucket])
            bucket++;
        counts->pauses[event->pause.kind][bucket]++;
        counts->pause_ns[event->pause.kind] += event->pause.duration_ns;
    } else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_UNRECORDED) == 0) {
        counts->unrecorded_processes = MAX(counts->unrecorded_processes, event->fact.number);
    } else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_REMOVED) == 0) {
        counts->removed_traces = MAX(counts->removed_traces, event->fact.number);
    }
}

static void take_window(struct watch *watch, uint64_t time_us)
{
    if (watch->counts && watch->is_restating && time_us > watch->restated_us)
        watch->counts->missed_us += time_us - watch->restated_us;
    watch->awaits_window = false;
    rates_reset(&watch->rates);
}

static bool is_counted(const struct memgc_trace_event *event)
{
    return event->kind == MEMGC_TRACE_ALLOCATION || event->kind == MEMGC_TRACE_CPU_SAMPLE ||
           event->kind == MEMGC_TRACE_PAUSE;
}

static void take_event(struct watch *watch, const struct memgc_trace_event *event)
{
    if (event->time_us > watch->analysis->file.now_us)
        watch->tied_events = 0;
    watch->tied_events += is_counted(event);
    analysis_add(watch->analysis, event);
    const struct file_summary *file = &watch->analysis->file;
    if (!watch->is_restating)
        series_record(&watch->live_bytes, file->now_us, file->live_bytes);
    if (!watch->is_restating && watch->counts)
        count_event(watch->counts, event);
    footprint_follow(&watch->footprint, watch->analysis, event);

    if (event->kind == MEMGC_TRACE_PAUSE)
        series_record(&watch->pause_ns, file->now_us, (double)event->pause.duration_ns);
    else if (event->kind == MEMGC_TRACE_USAGE)
        watch->resident_bytes = usage_resident_bytes(&event->usage);
    else if (event->kind == MEMGC_TRACE_WINDOW)
        take_window(watch, event->time_us);
    else if (event->kind == MEMGC_TRACE_INFO && event->info.start_us != watch->restated_start_us)
        watch->rates.now_us = 0;
}

/* Of a file that has replaced another. `event` is NULL at its end. */
static bool is_news(const struct watch *watch, const struct memgc_trace_event *event)
{
    const struct file_summary *file = &watch->analysis->file;
    if (event == NULL || (file->events > 0 && file->info.start_us != watch->restated_start_us))
        return true;
    if (watch->awaits_window)
        return false;
    uint64_t ties = file->now_us == watch->restated_us ? watch->tied_events : 0;
    return event->time_us > watch->restated_us ||
           (event->time_us == watch->restated_us && is_counted(event) &&
            ties >= watch->restated_ties);
}

/* Returns whether it stopped short of the end. */
static bool read_events(struct watch *watch)
{
    for (int count = 0; count < EVENTS_AT_ONCE; count++) {
        const struct memgc_trace_event *event =
            watch->held ? watch->held : trace_file_next(watch->file);
        watch->held = NULL;
        /* It stops where the news begins, so that its owner can tell that from the rest. */
        if (watch->is_restating && is_news(watch, event)) {
            watch->is_restating = false;
            watch->held = event;
            return true;
        }
        if (event == NULL)
            return false;
        take_event(watch, event);
    }
    return true;
}

static void advance_time(struct watch *watch, bool was_waiting)
{
    uint64_t clock_us = monotonic_ns() / 1000;
    uint64_t latest_us = watch->analysis->file.now_us;
    if (was_waiting)
        watch->rates.now_us += clock_us - watch->updated_at_us;
    watch->updated_at_us = clock_us;
    if (!watch->is_growing || watch->rates.now_us < latest_us)
        watch->rates.now_us = latest_us;

    if (!watch->is_growing)
        rates_reset(&watch->rates);
    else if (!watch->is_behind)
        rates_mark(&watch->rates);
}

/* Whether the file has been written anew in place, as by another recording. */
static bool is_rewritten(const struct watch *watch, const struct stat *status)
{
    bool has_ended = !watch->is_growing && !trace_file_may_grow(watch->file);
    bool is_touched = status->st_mtim.tv_sec != watch->seen.st_mtim.tv_sec ||
                      status->st_mtim.tv_nsec != watch->seen.st_mtim.tv_nsec;
    return status->st_size < watch->seen.st_size || (has_ended && is_touched);
}

/* Reads on, in the file that has the name now if there is no more in the old one. Its owner gets to
 * see the end of the old one first. Returns whether the analysis was replaced. */
static bool read_or_replace(struct watch *watch, const struct stat *status)
{
    bool is_moved = status->st_ino != watch->inode;
    bool is_readable = is_moved || !is_rewritten(watch, status);
    watch->seen = *status;
    if (is_readable) {
        uint64_t events = watch->analysis->file.events;
        watch->is_behind = read_events(watch);
        watch->is_behind |= is_moved && watch->analysis->file.events > events;
        if (!is_moved || watch->is_behind)
            return false;
    }
    if (!reopen(watch, status->st_ino))
        return false;
    watch->is_behind = read_events(watch);
    return true;
}

bool watch_update(struct watch *watch)
{
    /* Asked before reading: if nobody is writing now, the read will find all that there is. */
    bool recorded = trace_is_being_recorded(watch->path);
    struct stat status;
    bool exists = stat(watch->path, &status) == 0;
    bool fresh = exists && time(NULL) - status.st_mtime < QUIET_SECONDS;

    bool was_waiting = watch->is_growing && !watch->is_behind;
    bool replaced = read_or_replace(watch, exists ? &status : &watch->seen);
    bool ours = watch->analysis->file.info.extended;
    bool has_writer = recorded || replaced || (fresh && !ours);
    /* memtrace takes no lock, so its files may yet go on. */
    if (ours && !has_writer && !watch->is_behind && trace_file_may_grow(watch->file)) {
        trace_file_stop_following(watch->file);
        watch->is_behind = read_events(watch);
    }
    watch->is_growing = watch->is_behind || (has_writer && trace_file_may_grow(watch->file));
    /* A filter on lifetimes can judge the survivors only now. */
    if (watch->filter->lifetime_option && !watch->is_growing && !trace_file_may_grow(watch->file))
        analysis_end_file(watch->analysis);
    advance_time(watch, was_waiting);
    return replaced;
}
