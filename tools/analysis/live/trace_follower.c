#include "tools/analysis/live/trace_follower.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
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

void trace_follower_init(struct trace_follower *follower, struct analysis *analysis,
                         const struct filter *filter, const struct trace_listener *listener)
{
    *follower = (struct trace_follower){.analysis = analysis,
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

struct trace_follower *trace_follower_open(const char *path, const struct filter *filter,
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

    struct trace_follower *follower = must_alloc(1, sizeof *follower);
    trace_follower_init(follower, analysis_create(filter, ANALYSIS_STACKS), filter, listener);
    follower->path = must_strdup(path);
    follower->file = file;
    follower->inode = status.st_ino;
    follower->seen = status;
    return follower;
}

enum trace_outcome trace_follower_close(struct trace_follower *follower)
{
    if (!follower->is_growing) {
        trace_file_stop_following(follower->file);
        while (trace_file_next(follower->file))
            continue;
    }
    rates_reset(&follower->rates);
    analysis_destroy(follower->analysis);
    enum trace_outcome outcome = trace_file_close(follower->file);
    series_clear(&follower->live_bytes);
    series_clear(&follower->pause_ns);
    free(follower->path);
    free(follower);
    return outcome;
}

/* A flight recorder renames a shorter file into place now and then, and a new recording may take
 * the name. The series are kept. */
static bool reopen(struct trace_follower *follower, ino_t inode)
{
    struct trace_file *file =
        trace_file_open(follower->path, TRACE_FILE_FOLLOW, follower->listener);
    if (file == NULL)
        return false;
    if (!follower->is_restating) {
        follower->restated_us = follower->analysis->file.now_us;
        follower->restated_ties = follower->tied_events;
        follower->restated_start_us = follower->analysis->file.info.start_us;
    }
    follower->awaits_window = inode != follower->inode;
    follower->is_restating = follower->analysis->file.events > 0 || follower->is_restating;
    follower->tied_events = 0;
    follower->held = NULL;
    follower->footprint = (struct footprint_reader){0};
    analysis_destroy(follower->analysis);
    trace_file_close(follower->file);
    follower->file = file;
    follower->inode = inode;
    follower->rates.analysis = follower->analysis =
        analysis_create(follower->filter, ANALYSIS_STACKS);
    rates_reset(&follower->rates);
    return true;
}

static void count_event(struct follower_counts *counts, const struct memgc_trace_event *event)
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

static void take_window(struct trace_follower *follower, uint64_t time_us)
{
    if (follower->counts && follower->is_restating && time_us > follower->restated_us)
        follower->counts->missed_us += time_us - follower->restated_us;
    follower->awaits_window = false;
    rates_reset(&follower->rates);
}

static bool is_counted(const struct memgc_trace_event *event)
{
    return event->kind == MEMGC_TRACE_ALLOCATION || event->kind == MEMGC_TRACE_CPU_SAMPLE ||
           event->kind == MEMGC_TRACE_PAUSE;
}

static void take_event(struct trace_follower *follower, const struct memgc_trace_event *event)
{
    if (event->time_us > follower->analysis->file.now_us)
        follower->tied_events = 0;
    follower->tied_events += is_counted(event);
    analysis_add(follower->analysis, event);
    const struct file_summary *file = &follower->analysis->file;
    if (!follower->is_restating)
        series_record(&follower->live_bytes, file->now_us, file->live_bytes);
    if (!follower->is_restating && follower->counts)
        count_event(follower->counts, event);
    footprint_follow(&follower->footprint, follower->analysis, event);

    if (event->kind == MEMGC_TRACE_PAUSE)
        series_record(&follower->pause_ns, file->now_us, (double)event->pause.duration_ns);
    else if (event->kind == MEMGC_TRACE_USAGE)
        follower->resident_bytes = usage_resident_bytes(&event->usage);
    else if (event->kind == MEMGC_TRACE_WINDOW)
        take_window(follower, event->time_us);
    else if (event->kind == MEMGC_TRACE_INFO && event->info.start_us != follower->restated_start_us)
        follower->rates.now_us = 0;
}

/* Whether an event of a file that has replaced another was not read in the old one. `event` is NULL
 * at its end. */
static bool is_unread(const struct trace_follower *follower, const struct memgc_trace_event *event)
{
    const struct file_summary *file = &follower->analysis->file;
    if (event == NULL || (file->events > 0 && file->info.start_us != follower->restated_start_us))
        return true;
    if (follower->awaits_window)
        return false;
    uint64_t ties = file->now_us == follower->restated_us ? follower->tied_events : 0;
    return event->time_us > follower->restated_us ||
           (event->time_us == follower->restated_us && is_counted(event) &&
            ties >= follower->restated_ties);
}

/* Returns whether it stopped short of the end. */
static bool read_events(struct trace_follower *follower)
{
    for (int count = 0; count < EVENTS_AT_ONCE; count++) {
        const struct memgc_trace_event *event =
            follower->held ? follower->held : trace_file_next(follower->file);
        follower->held = NULL;
        /* Stop at the first event that the replaced file did not have, so that the owner can tell
         * what it has already counted from what is new. */
        if (follower->is_restating && is_unread(follower, event)) {
            follower->is_restating = false;
            follower->held = event;
            return true;
        }
        if (event == NULL)
            return false;
        take_event(follower, event);
    }
    return true;
}

static void advance_time(struct trace_follower *follower, bool was_waiting)
{
    uint64_t clock_us = monotonic_ns() / 1000;
    uint64_t latest_us = follower->analysis->file.now_us;
    if (was_waiting)
        follower->rates.now_us += clock_us - follower->updated_at_us;
    follower->updated_at_us = clock_us;
    if (!follower->is_growing || follower->rates.now_us < latest_us)
        follower->rates.now_us = latest_us;

    if (!follower->is_growing)
        rates_reset(&follower->rates);
    else if (!follower->is_behind)
        rates_mark(&follower->rates);
}

/* Whether the file has been written anew in place, as by another recording. */
static bool is_rewritten(const struct trace_follower *follower, const struct stat *status)
{
    bool has_ended = !follower->is_growing && !trace_file_may_grow(follower->file);
    bool is_touched = status->st_mtim.tv_sec != follower->seen.st_mtim.tv_sec ||
                      status->st_mtim.tv_nsec != follower->seen.st_mtim.tv_nsec;
    return status->st_size < follower->seen.st_size || (has_ended && is_touched);
}

/* Reads on, in the file that has the name now if there is no more in the old one. Its owner gets to
 * see the end of the old one first. Returns whether the analysis was replaced. */
static bool read_or_replace(struct trace_follower *follower, const struct stat *status)
{
    bool is_moved = status->st_ino != follower->inode;
    bool is_readable = is_moved || !is_rewritten(follower, status);
    follower->seen = *status;
    if (is_readable) {
        uint64_t events = follower->analysis->file.events;
        follower->is_behind = read_events(follower);
        follower->is_behind |= is_moved && follower->analysis->file.events > events;
        if (!is_moved || follower->is_behind)
            return false;
    }
    if (!reopen(follower, status->st_ino))
        return false;
    follower->is_behind = read_events(follower);
    return true;
}

bool trace_follower_update(struct trace_follower *follower)
{
    /* Asked before reading: if nobody is writing now, the read will find all that there is. */
    bool recorded = trace_is_being_recorded(follower->path);
    struct stat status;
    bool exists = stat(follower->path, &status) == 0;
    bool fresh = exists && time(NULL) - status.st_mtime < QUIET_SECONDS;

    bool was_waiting = follower->is_growing && !follower->is_behind;
    bool replaced = read_or_replace(follower, exists ? &status : &follower->seen);
    bool ours = follower->analysis->file.info.extended;
    bool has_writer = recorded || replaced || (fresh && !ours);
    /* memtrace takes no lock, so its files may yet go on. */
    if (ours && !has_writer && !follower->is_behind && trace_file_may_grow(follower->file)) {
        trace_file_stop_following(follower->file);
        follower->is_behind = read_events(follower);
    }
    follower->is_growing =
        follower->is_behind || (has_writer && trace_file_may_grow(follower->file));
    /* A filter on lifetimes can judge the survivors only now. */
    if (follower->filter->lifetime_option && !follower->is_growing &&
        !trace_file_may_grow(follower->file))
        analysis_end_file(follower->analysis);
    advance_time(follower, was_waiting);
    return replaced;
}
