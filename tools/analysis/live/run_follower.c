#include "tools/analysis/live/run_follower.h"

#include "base/clock.h"
#include "tools/input/trace_list.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MOMENT_US = 100000, /* an update opens no more traces after so long */
    LISTING_REST_FACTOR = 20,
    /* After the last process has ended, another may yet appear, as when it has called exec(). */
    LINGER_US = 500000,
    SPARE_STACKS = 1024, /* too few to be worth forgetting */
    ENDED_KEPT = 64,     /* watches of processes that may turn out to have ended with the run */
};

struct member {
    struct watch *watch;
    struct tally_part part;
    bool awaits_restart; /* its trace was replaced, and the part is still of the old one */
};

static bool has_begun(const struct watch *watch)
{
    return watch->analysis->file.info.executable != NULL;
}

static uint64_t offset_of(const struct run_watch *run, const struct watch *watch)
{
    uint64_t start_us = watch->analysis->file.info.start_us;
    return start_us > run->origin_us ? start_us - run->origin_us : 0;
}

/* A trace may be named twice. The link to the latest run will lead elsewhere after a restart. */
static void note_path(struct run_watch *run, const char *path)
{
    char *real = realpath(path, NULL);
    size_t known = run->real_paths.count;
    intern_text(&run->real_paths, real ? real : path);
    if (run->real_paths.count > known)
        intern_text(&run->paths, real && strstr(path, RUN_LATEST_LINK "/") ? real : path);
    free(real);
}

static void list_traces(struct run_watch *run, const struct trace_listener *listener)
{
    uint64_t start_us = monotonic_ns() / 1000;
    for (size_t operand = 0; operand < run->operand_count; operand++) {
        struct trace_list list = {0};
        trace_list_add_run(&list, run->operands[operand], listener);
        /* A folder that has no traces is listed itself. */
        for (size_t i = 0; i < list.count; i++)
            if (!run->is_patient || strcmp(list.paths[i], run->operands[operand]) != 0)
                note_path(run, list.paths[i]);
        trace_list_free(&list);
    }
    run->listing_due_us = start_us + (monotonic_ns() / 1000 - start_us) * LISTING_REST_FACTOR;
}

static struct member *open_next(struct run_watch *run, const struct trace_listener *listener)
{
    const char *path = interned_key(&run->paths, run->opened_count++);
    struct watch *watch = watch_open(path, run->total.filter, listener);
    if (!watch)
        return NULL;
    watch->counts = &run->counts;
    run->members =
        must_grow(run->members, &run->member_capacity, run->member_count + 1, sizeof *run->members);
    run->members[run->member_count] = (struct member){.watch = watch};
    return &run->members[run->member_count++];
}

struct run_watch *run_watch_open(const char *const *operands, size_t count, bool is_patient,
                                 const struct filter *filter, const struct trace_listener *listener)
{
    trace_files_allow_many();
    struct run_watch *run = must_alloc(1, sizeof *run);
    run->operands = must_alloc(count, sizeof *run->operands);
    for (; run->operand_count < count; run->operand_count++)
        run->operands[run->operand_count] = must_strdup(operands[run->operand_count]);
    run->is_patient = is_patient;
    watch_init(&run->total, &run->tally.sum, filter, listener);
    run->closed_live_bytes = run->total.live_bytes;
    run->closed_pause_ns = run->total.pause_ns;
    list_traces(run, is_patient ? &trace_no_listener : listener);
    if (is_patient || open_next(run, listener))
        return run;
    run_watch_close(run);
    return NULL;
}

static void add_charts(const struct run_watch *run, const struct watch *watch,
                       struct series *live_bytes, struct series *pause_ns)
{
    uint64_t offset_us = offset_of(run, watch), length_us = watch->rates.now_us;
    series_add_at(live_bytes, &watch->live_bytes, offset_us, length_us);
    series_add_at(pause_ns, &watch->pause_ns, offset_us, length_us);
}

static bool is_admitted(const struct run_watch *run, const struct watch *watch)
{
    return has_begun(watch) &&
           filter_admits_process(run->total.filter, watch->analysis->file.info.pid);
}

static void close_member(struct run_watch *run, struct member *member)
{
    if (is_admitted(run, member->watch) && !run->total.filter->only_running)
        add_charts(run, member->watch, &run->closed_live_bytes, &run->closed_pause_ns);
    tally_retire(&run->tally, &member->part);
    enum trace_outcome outcome = watch_close(member->watch);
    run->outcome = MAX(run->outcome, outcome);
}

enum trace_outcome run_watch_close(struct run_watch *run)
{
    for (size_t i = 0; i < run->member_count; i++)
        close_member(run, &run->members[i]);
    enum trace_outcome outcome = run->outcome;
    rates_reset(&run->total.rates);
    series_clear(&run->total.live_bytes);
    series_clear(&run->total.pause_ns);
    series_clear(&run->closed_live_bytes);
    series_clear(&run->closed_pause_ns);
    tally_free(&run->tally);
    interner_free(&run->paths);
    free(run->members);
    interner_free(&run->real_paths);
    interner_free(&run->programs);
    while (run->operand_count > 0)
        free(run->operands[--run->operand_count]);
    free(run->operands);
    free(run);
    return outcome;
}

/* Returns whether its analysis was replaced. */
static bool read_member(struct run_watch *run, struct member *member)
{
    struct watch *watch = member->watch;
    bool had_begun = has_begun(watch);
    bool replaced = watch_update(watch);
    member->awaits_restart |= replaced && had_begun;
    if (member->awaits_restart && !watch->is_restating) {
        tally_restart(&run->tally, &member->part, watch->analysis);
        member->awaits_restart = false;
    }
    if (!has_begun(watch))
        return replaced;
    if (!run->origin_us)
        run->origin_us = watch->analysis->file.info.start_us;
    run->trace_count += !had_begun && is_admitted(run, watch);
    uint64_t *now_us = &run->total.rates.now_us;
    *now_us = MAX(*now_us, offset_of(run, watch) + watch->rates.now_us);
    return replaced;
}

static bool has_ended_early(const struct run_watch *run, const struct watch *watch)
{
    uint64_t length_us = watch->rates.now_us, run_us = run->total.rates.now_us;
    return !watch->is_growing &&
           process_ended_early(length_us, run_us - offset_of(run, watch) - length_us, run_us);
}

static struct memgc_trace_info copy_info(struct run_watch *run, const struct watch *watch)
{
    const struct memgc_trace_info *info = &watch->analysis->file.info;
    return (struct memgc_trace_info){.rate = info->rate,
                                     .word_bits = info->word_bits,
                                     .pid = info->pid,
                                     .start_us = run->origin_us,
                                     .executable = intern_text(&run->programs, info->executable)};
}

static double allocated_bytes(const struct watch *watch)
{
    return watch->analysis->summary.weights[MEASURE_ALLOCATED].bytes;
}

static void note_standout(struct run_watch *run, const struct watch *watch)
{
    struct standout *standout = &run->standout;
    if (allocated_bytes(watch) >= standout->allocated_bytes) {
        standout->allocated_bytes = allocated_bytes(watch);
        standout->info = copy_info(run, watch);
    }
    if (watch->analysis->file.peak_bytes >= standout->peak_bytes) {
        standout->peak_bytes = watch->analysis->file.peak_bytes;
        series_resample(&watch->live_bytes, watch->rates.now_us, &standout->highest_bytes, 1);
    }
}

/* Once all have ended, the total is of those that lasted as long as the run. */
static void count_member(struct run_watch *run, struct member *member)
{
    const struct watch *watch = member->watch;
    struct watch *total = &run->total;
    bool lives = run->running_count > 0 ? watch->is_growing : !has_ended_early(run, watch);
    enum tally_scope scope = lives                         ? TALLY_ALL
                             : total->filter->only_running ? TALLY_NOTHING
                                                           : TALLY_ALL_BUT_LIVE;
    if (!member->awaits_restart)
        tally_update(&run->tally, &member->part, watch->analysis, scope);
    if (scope == TALLY_NOTHING)
        return;
    note_standout(run, watch);
    add_charts(run, watch, &total->live_bytes, &total->pause_ns);
}

/* Shares lag behind forks and exits, but a tree never has less than one of its processes. */
static void add_up_footprints(struct run_watch *run)
{
    struct footprint shares = {0}, largest = {0};
    for (size_t i = 0; i < run->member_count; i++) {
        const struct watch *watch = run->members[i].watch;
        if (!is_admitted(run, watch) || has_ended_early(run, watch))
            continue;
        struct footprint_reader reader = watch->footprint;
        footprint_settle(&reader, &watch->analysis->file);
        if (watch->is_growing)
            footprint_add(&shares, &reader.share, 1);
        if (watch->is_growing || run->running_count == 0)
            footprint_keep_larger(&largest, &reader.whole);
    }
    footprint_keep_larger(&shares, &largest);
    run->footprint = shares;
    run->total.resident_bytes = footprint_resident_bytes(&shares);
}

static void add_up(struct run_watch *run)
{
    struct watch *total = &run->total;
    series_clear(&total->live_bytes);
    series_clear(&total->pause_ns);
    series_overlay(&total->live_bytes, &run->closed_live_bytes, total->rates.now_us);
    series_overlay(&total->pause_ns, &run->closed_pause_ns, total->rates.now_us);
    const struct watch *busiest = NULL;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct watch *watch = run->members[i].watch;
        if (!is_admitted(run, watch))
            continue;
        count_member(run, &run->members[i]);
        if (watch->is_growing && (!busiest || allocated_bytes(watch) >= allocated_bytes(busiest)))
            busiest = watch;
    }
    add_up_footprints(run);

    struct file_summary *file = &total->analysis->file;
    file->info = busiest ? copy_info(run, busiest) : run->standout.info;
    file->now_us = total->rates.now_us;
    file->live_bytes = total->analysis->summary.weights[MEASURE_LIVE].bytes;
    /* The top of a chart is too high by luck; that of the largest process is known to be. */
    double highest;
    series_resample(&total->live_bytes, file->now_us, &highest, 1);
    file->peak_bytes = run->standout.peak_bytes + fmax(highest - run->standout.highest_bytes, 0);
}

/* Another recording may take the name of a file that the user gave. */
static bool must_stay_open(const struct run_watch *run, const struct watch *watch)
{
    for (size_t i = 0; i < run->operand_count; i++)
        if (strcmp(watch->path, run->operands[i]) == 0)
            return true;
    return watch == run->pinned;
}

static void close_ended(struct run_watch *run)
{
    size_t ended = 0, kept = 0;
    for (size_t i = 0; i < run->member_count; i++)
        ended += !run->members[i].watch->is_growing;
    for (size_t i = 0; i < run->member_count; i++) {
        struct member *member = &run->members[i];
        const struct watch *watch = member->watch;
        bool is_surplus = ended > ENDED_KEPT && !watch->is_growing && run->total.is_growing;
        if (has_begun(watch) && (is_surplus || has_ended_early(run, watch)) &&
            !must_stay_open(run, watch)) {
            close_member(run, member);
            ended--;
        } else {
            run->members[kept++] = *member;
        }
    }
    run->member_count = kept;
}

static void take_stock(struct run_watch *run, uint64_t clock_us)
{
    struct watch *total = &run->total;
    total->is_behind = run->opened_count < run->paths.count;
    run->running_count = 0;
    uint64_t end_us = 0;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct watch *watch = run->members[i].watch;
        total->is_behind |= watch->is_behind;
        run->running_count += watch->is_growing;
        if (watch->is_growing && !watch->is_behind)
            run->last_running_us = clock_us;
        if (has_begun(watch))
            end_us = MAX(end_us, offset_of(run, watch) + watch->rates.now_us);
    }
    /* The clock ran on until the last process was seen to have ended, which was not early. */
    if (run->running_count == 0 && end_us > 0)
        total->rates.now_us = end_us;
    total->is_growing = total->is_behind || run->running_count > 0 ||
                        (run->last_running_us && clock_us - run->last_running_us < LINGER_US);
}

bool run_watch_update(struct run_watch *run)
{
    uint64_t clock_us = monotonic_ns() / 1000;
    bool replaced = false, any_runs = false;
    for (size_t i = 0; i < run->member_count; i++) {
        struct member *member = &run->members[i];
        replaced |= read_member(run, member) && member->watch == run->pinned;
        any_runs |= member->watch->is_growing;
    }
    if (run->opened_count == run->paths.count && (!any_runs || clock_us >= run->listing_due_us))
        list_traces(run, &trace_no_listener);
    for (uint64_t until_ns = monotonic_ns() + 1000 * (uint64_t)MOMENT_US;
         run->opened_count < run->paths.count && monotonic_ns() < until_ns;) {
        /* A trace that --max-size has removed since the listing is no loss to report. */
        const char *path = interned_key(&run->paths, run->opened_count);
        struct member *member =
            open_next(run, access(path, F_OK) == 0 ? run->total.listener : &trace_no_listener);
        if (member)
            read_member(run, member);
    }

    take_stock(run, clock_us);
    add_up(run);
    close_ended(run);
    if (run->running_count == 0 && !run->total.is_behind)
        rates_reset(&run->total.rates);
    else if (!run->total.is_behind)
        rates_mark(&run->total.rates);
    return replaced;
}

bool run_watch_can_forget(const struct run_watch *run)
{
    size_t needed = SPARE_STACKS;
    for (size_t i = 0; i < run->member_count; i++) {
        if (run->members[i].awaits_restart)
            return false;
        needed += run->members[i].part.stack_count;
    }
    return run->tally.sum.stacks.node_count > needed + needed / 4;
}

void run_watch_forget(struct run_watch *run)
{
    const struct analysis kept = {.summary = run->tally.sum.summary, .file = run->tally.sum.file};
    tally_free(&run->tally);
    run->tally = (struct tally){.sum = kept};
    for (size_t i = 0; i < run->member_count; i++)
        tally_move(&run->tally, &run->members[i].part, run->members[i].watch->analysis);
    rates_reset(&run->total.rates);
}

void run_watch_pin_next(struct run_watch *run)
{
    bool is_past = run->pinned == NULL;
    for (size_t i = 0; i < run->member_count; i++) {
        struct watch *watch = run->members[i].watch;
        if (is_past && is_admitted(run, watch) && (watch->is_growing || run->running_count == 0)) {
            run->pinned = watch;
            return;
        }
        is_past |= watch == run->pinned;
    }
    run->pinned = NULL;
}
