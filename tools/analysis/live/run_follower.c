#include "tools/analysis/live/run_follower.h"

#include "base/clock.h"
#include "tools/analysis/merged_scan.h"
#include "tools/input/trace_list.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    OPENING_BUDGET_US = 100000, /* an update opens no more traces after so long */
    REST_FACTOR = 20, /* listings and scans are this many times as far apart as they are long */
    SCANNED_AT_ONCE = 500000,
    /* After the last process has ended, another may yet appear, as when it has called exec(). */
    LINGER_US = 500000,
    SPARE_STACKS = 1024, /* too few to be worth forgetting */
    ENDED_KEPT = 64,     /* followers of processes that may turn out to have ended with the run */
};

struct followed_trace {
    struct trace_follower *follower;
    struct run_sum_part part;
    bool awaits_restart; /* its trace was replaced, and the part is still of the old one */
};

static bool has_begun(const struct trace_follower *follower)
{
    return follower->analysis->file.info.executable != NULL;
}

static uint64_t offset_of(const struct run_follower *run, const struct trace_follower *follower)
{
    uint64_t start_us = follower->analysis->file.info.start_us;
    return start_us > run->origin_us ? start_us - run->origin_us : 0;
}

/* A trace may be named twice. The link to the latest run will lead elsewhere after a restart. */
static void note_path(struct run_follower *run, const char *path)
{
    char *real = realpath(path, NULL);
    size_t known = run->real_paths.count;
    intern_text(&run->real_paths, real ? real : path);
    if (run->real_paths.count > known)
        intern_text(&run->paths, real && strstr(path, RUN_LATEST_LINK "/") ? real : path);
    free(real);
}

static bool is_operand(const struct run_follower *run, const char *path)
{
    for (size_t i = 0; i < run->operand_count; i++)
        if (strcmp(path, run->operands[i]) == 0)
            return true;
    return false;
}

static void list_traces(struct run_follower *run, const struct trace_listener *listener)
{
    uint64_t start_us = monotonic_ns() / 1000;
    struct trace_list list = {0};
    trace_list_add(&list, run->operands, run->operand_count, listener);
    /* A folder that has no traces is listed itself. */
    for (size_t i = 0; i < list.count; i++)
        if (!run->is_patient || !is_operand(run, list.paths[i]))
            note_path(run, list.paths[i]);
    trace_list_free(&list);
    run->listing_due_us = start_us + (monotonic_ns() / 1000 - start_us) * REST_FACTOR;
}

static struct followed_trace *open_next(struct run_follower *run,
                                        const struct trace_listener *listener)
{
    const char *path = interned_key(&run->paths, run->opened_count++);
    struct trace_follower *follower = trace_follower_open(path, run->total.filter, listener);
    if (!follower)
        return NULL;
    follower->counts = &run->counts;
    GROW(run->members, run->member_capacity, run->member_count + 1);
    run->members[run->member_count] = (struct followed_trace){.follower = follower};
    return &run->members[run->member_count++];
}

struct run_follower *run_follower_open(const char *const *operands, size_t count, bool is_patient,
                                       const struct filter *filter,
                                       const struct trace_listener *listener)
{
    trace_files_allow_many();
    struct run_follower *run = must_alloc(1, sizeof *run);
    run->operands = must_alloc(count, sizeof *run->operands);
    for (; run->operand_count < count; run->operand_count++)
        run->operands[run->operand_count] = must_strdup(operands[run->operand_count]);
    run->is_patient = is_patient;
    trace_follower_init(&run->total, &run->totals.sum, filter, listener);
    run->closed_live_bytes = run->total.live_bytes;
    run->closed_pause_ns = run->total.pause_ns;
    list_traces(run, is_patient ? &trace_no_listener : listener);
    if (is_patient || open_next(run, listener))
        return run;
    run_follower_close(run);
    return NULL;
}

static void add_charts(const struct run_follower *run, const struct trace_follower *follower,
                       struct series *live_bytes, struct series *pause_ns)
{
    uint64_t offset_us = offset_of(run, follower), length_us = follower->rates.now_us;
    series_add_at(live_bytes, &follower->live_bytes, offset_us, length_us);
    series_add_at(pause_ns, &follower->pause_ns, offset_us, length_us);
}

static bool is_admitted(const struct run_follower *run, const struct trace_follower *follower)
{
    return has_begun(follower) &&
           filter_admits_process(run->total.filter, follower->analysis->file.info.pid);
}

static void close_member(struct run_follower *run, struct followed_trace *member)
{
    if (is_admitted(run, member->follower) && !run->total.filter->only_running) {
        add_charts(run, member->follower, &run->closed_live_bytes, &run->closed_pause_ns);
        run->peak.closed_bytes += member->follower->analysis->file.peak_bytes;
    }
    run_sum_retire(&run->totals, &member->part);
    enum trace_outcome outcome = trace_follower_close(member->follower);
    run->outcome = MAX(run->outcome, outcome);
}

enum trace_outcome run_follower_close(struct run_follower *run)
{
    for (size_t i = 0; i < run->member_count; i++)
        close_member(run, &run->members[i]);
    enum trace_outcome outcome = run->outcome;
    if (run->peak.scan)
        merged_scan_destroy(run->peak.scan);
    rates_reset(&run->total.rates);
    series_clear(&run->total.live_bytes);
    series_clear(&run->total.pause_ns);
    series_clear(&run->closed_live_bytes);
    series_clear(&run->closed_pause_ns);
    run_sum_free(&run->totals);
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
static bool read_member(struct run_follower *run, struct followed_trace *member)
{
    struct trace_follower *follower = member->follower;
    bool had_begun = has_begun(follower);
    bool replaced = trace_follower_update(follower);
    member->awaits_restart |= replaced && had_begun;
    run->peak.has_lost_history |= member->awaits_restart;
    run->peak.is_final &= had_begun == has_begun(follower) && !replaced && !follower->is_growing;
    if (member->awaits_restart && !follower->is_restating) {
        run_sum_restart(&run->totals, &member->part, follower->analysis);
        member->awaits_restart = false;
    }
    if (!has_begun(follower))
        return replaced;
    if (!run->origin_us)
        run->origin_us = follower->analysis->file.info.start_us;
    run->trace_count += !had_begun && is_admitted(run, follower);
    uint64_t *now_us = &run->total.rates.now_us;
    *now_us = MAX(*now_us, offset_of(run, follower) + follower->rates.now_us);
    return replaced;
}

static bool has_ended_early(const struct run_follower *run, const struct trace_follower *follower)
{
    uint64_t length_us = follower->rates.now_us, run_us = run->total.rates.now_us;
    return !follower->is_growing &&
           process_ended_early(length_us, run_us - offset_of(run, follower) - length_us, run_us);
}

static struct memgc_trace_info copy_info(struct run_follower *run,
                                         const struct trace_follower *follower)
{
    const struct memgc_trace_info *info = &follower->analysis->file.info;
    return (struct memgc_trace_info){.rate = info->rate,
                                     .word_bits = info->word_bits,
                                     .pid = info->pid,
                                     .start_us = run->origin_us,
                                     .executable = intern_text(&run->programs, info->executable)};
}

static double allocated_bytes(const struct trace_follower *follower)
{
    return follower->analysis->summary.weights[MEASURE_ALLOCATED].bytes;
}

/* Once all have ended, the total is of those that lasted as long as the run. */
static void count_member(struct run_follower *run, struct followed_trace *member)
{
    const struct trace_follower *follower = member->follower;
    struct trace_follower *total = &run->total;
    bool lives = run->running_count > 0 ? follower->is_growing : !has_ended_early(run, follower);
    enum run_sum_scope scope = lives                         ? SUM_ALL
                               : total->filter->only_running ? SUM_NOTHING
                                                             : SUM_ALL_BUT_LIVE;
    if (!member->awaits_restart)
        run_sum_update(&run->totals, &member->part, follower->analysis, scope);
    if (scope == SUM_NOTHING)
        return;
    if (allocated_bytes(follower) >= run->most_allocated_bytes) {
        run->most_allocated_bytes = allocated_bytes(follower);
        run->most_allocating = copy_info(run, follower);
    }
    add_charts(run, follower, &total->live_bytes, &total->pause_ns);
}

/* Shares lag behind forks and exits, but a tree never has less than one of its processes. */
static void add_up_footprints(struct run_follower *run)
{
    struct footprint shares = {0}, largest = {0};
    for (size_t i = 0; i < run->member_count; i++) {
        const struct trace_follower *follower = run->members[i].follower;
        if (!is_admitted(run, follower) || has_ended_early(run, follower))
            continue;
        struct footprint_reader reader = follower->footprint;
        footprint_settle(&reader, &follower->analysis->file);
        if (follower->is_growing)
            footprint_add(&shares, &reader.share, 1);
        if (follower->is_growing || run->running_count == 0)
            footprint_keep_larger(&largest, &reader.whole);
    }
    footprint_keep_larger(&shares, &largest);
    run->footprint = shares;
    run->total.resident_bytes = footprint_resident_bytes(&shares);
}

static void add_up(struct run_follower *run)
{
    struct trace_follower *total = &run->total;
    series_clear(&total->live_bytes);
    series_clear(&total->pause_ns);
    series_overlay(&total->live_bytes, &run->closed_live_bytes, total->rates.now_us);
    series_overlay(&total->pause_ns, &run->closed_pause_ns, total->rates.now_us);
    const struct trace_follower *busiest = NULL;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct trace_follower *follower = run->members[i].follower;
        if (!is_admitted(run, follower))
            continue;
        count_member(run, &run->members[i]);
        if (follower->is_growing &&
            (!busiest || allocated_bytes(follower) >= allocated_bytes(busiest)))
            busiest = follower;
    }
    add_up_footprints(run);

    struct file_summary *file = &total->analysis->file;
    file->info = busiest ? copy_info(run, busiest) : run->most_allocating;
    file->now_us = total->rates.now_us;
    file->live_bytes = total->analysis->summary.weights[MEASURE_LIVE].bytes;
}

/* Each trace is followed at its own pace, so the peak of several takes a scan of its own. That is
 * repeated now and then while they grow, and once more when all have ended. */
static void scan_for_peak(struct run_follower *run)
{
    struct run_peak *peak = &run->peak;
    uint64_t start_ns = monotonic_ns();
    bool have_ended = run->running_count == 0;
    if (!peak->scan && !run->total.is_behind &&
        (have_ended ? !peak->is_final : start_ns >= peak->due_ns)) {
        char **paths = must_alloc(run->paths.count, sizeof *paths);
        for (size_t i = 0; i < run->paths.count; i++)
            paths[i] = (char *)interned_key(&run->paths, i);
        peak->scan = merged_scan_create(paths, run->paths.count, run->total.filter);
        peak->is_final = have_ended;
        peak->spent_ns = 0;
        free(paths);
    }
    if (peak->scan && merged_scan_advance(peak->scan, SCANNED_AT_ONCE)) {
        peak->scanned_bytes = merged_scan_peak_bytes(peak->scan);
        merged_scan_destroy(peak->scan);
        peak->scan = NULL;
        peak->due_ns = start_ns + (peak->spent_ns + monotonic_ns() - start_ns) * REST_FACTOR;
    }
    peak->spent_ns += monotonic_ns() - start_ns;
    if (have_ended && (peak->scan || !peak->is_final))
        run->total.is_behind = run->total.is_growing = true;
}

/* As in a report, mappings have the sum of each process's own peak. */
static void update_peak(struct run_follower *run)
{
    struct file_summary *total = &run->total.analysis->file;
    double bytes = run->peak.closed_bytes;
    if (run->paths.count > 1 && !run->total.filter->mapped) {
        scan_for_peak(run);
        bytes = fmax(run->peak.scanned_bytes, run->running_count > 0 ? total->live_bytes : 0);
    } else {
        for (size_t i = 0; i < run->member_count; i++)
            if (is_admitted(run, run->members[i].follower))
                bytes += run->members[i].follower->analysis->file.peak_bytes;
    }
    bool keeps_earlier = run->peak.has_lost_history || run->counts.removed_traces > 0;
    total->peak_bytes = fmax(bytes, keeps_earlier ? total->peak_bytes : 0);
}

/* Another recording may take the name of a file that the user gave. */
static bool must_stay_open(const struct run_follower *run, const struct trace_follower *follower)
{
    for (size_t i = 0; i < run->operand_count; i++)
        if (strcmp(follower->path, run->operands[i]) == 0)
            return true;
    return follower == run->pinned;
}

static void close_ended(struct run_follower *run)
{
    size_t ended = 0, kept = 0;
    for (size_t i = 0; i < run->member_count; i++)
        ended += !run->members[i].follower->is_growing;
    for (size_t i = 0; i < run->member_count; i++) {
        struct followed_trace *member = &run->members[i];
        const struct trace_follower *follower = member->follower;
        bool is_surplus = ended > ENDED_KEPT && !follower->is_growing && run->total.is_growing;
        if (has_begun(follower) && (is_surplus || has_ended_early(run, follower)) &&
            !must_stay_open(run, follower)) {
            close_member(run, member);
            ended--;
        } else {
            run->members[kept++] = *member;
        }
    }
    run->member_count = kept;
}

static void update_status(struct run_follower *run, uint64_t clock_us)
{
    struct trace_follower *total = &run->total;
    total->is_behind = run->opened_count < run->paths.count;
    run->running_count = 0;
    uint64_t end_us = 0;
    for (size_t i = 0; i < run->member_count; i++) {
        const struct trace_follower *follower = run->members[i].follower;
        total->is_behind |= follower->is_behind;
        run->running_count += follower->is_growing;
        if (follower->is_growing && !follower->is_behind)
            run->last_running_us = clock_us;
        if (has_begun(follower))
            end_us = MAX(end_us, offset_of(run, follower) + follower->rates.now_us);
    }
    /* The clock ran on until the last process was seen to have ended, which was not early. */
    if (run->running_count == 0 && end_us > 0)
        total->rates.now_us = end_us;
    total->is_growing = total->is_behind || run->running_count > 0 ||
                        (run->last_running_us && clock_us - run->last_running_us < LINGER_US);
}

bool run_follower_update(struct run_follower *run)
{
    uint64_t clock_us = monotonic_ns() / 1000;
    bool replaced = false, any_runs = false;
    for (size_t i = 0; i < run->member_count; i++) {
        struct followed_trace *member = &run->members[i];
        replaced |= read_member(run, member) && member->follower == run->pinned;
        any_runs |= member->follower->is_growing;
    }
    if (run->opened_count == run->paths.count && (!any_runs || clock_us >= run->listing_due_us))
        list_traces(run, &trace_no_listener);
    for (uint64_t until_ns = monotonic_ns() + 1000 * (uint64_t)OPENING_BUDGET_US;
         run->opened_count < run->paths.count && monotonic_ns() < until_ns;) {
        /* A trace that --max-size has removed since the listing is no loss to report. */
        const char *path = interned_key(&run->paths, run->opened_count);
        struct followed_trace *member =
            open_next(run, access(path, F_OK) == 0 ? run->total.listener : &trace_no_listener);
        if (member)
            read_member(run, member);
    }

    update_status(run, clock_us);
    add_up(run);
    close_ended(run);
    if (run->wants_peak)
        update_peak(run);
    if (run->running_count == 0 && !run->total.is_behind)
        rates_reset(&run->total.rates);
    else if (!run->total.is_behind)
        rates_mark(&run->total.rates);
    return replaced;
}

bool run_follower_can_forget(const struct run_follower *run)
{
    size_t needed = SPARE_STACKS + run->totals.folded_count;
    for (size_t i = 0; i < run->member_count; i++) {
        if (run->members[i].awaits_restart)
            return false;
        needed += run->members[i].part.stack_count + run->members[i].part.row_count;
    }
    return run->totals.sum.stacks.node_count + run->totals.sum.row_count > needed + needed / 4;
}

void run_follower_forget(struct run_follower *run)
{
    const struct analysis kept = {.summary = run->totals.sum.summary, .file = run->totals.sum.file};
    run_sum_free(&run->totals);
    run->totals = (struct run_sum){.sum = kept, .keeps_tags = run->totals.keeps_tags};
    for (size_t i = 0; i < run->member_count; i++)
        run_sum_move(&run->totals, &run->members[i].part, run->members[i].follower->analysis);
    rates_reset(&run->total.rates);
}

void run_follower_fold(struct run_follower *run)
{
    struct run_sum_fold fold;
    run_sum_fold_begin(&fold, &run->totals);
    for (size_t i = 0; i < run->member_count; i++)
        run_sum_fold_keep(&fold, &run->members[i].part, run->members[i].follower->analysis);
    uint32_t *new_rows = run_sum_fold_end(&fold);
    rates_renumber(&run->total.rates, new_rows);
    free(new_rows);
}

void run_follower_pin_next(struct run_follower *run)
{
    bool is_past = run->pinned == NULL;
    for (size_t i = 0; i < run->member_count; i++) {
        struct trace_follower *follower = run->members[i].follower;
        if (is_past && is_admitted(run, follower) &&
            (follower->is_growing || run->running_count == 0)) {
            run->pinned = follower;
            return;
        }
        is_past |= follower == run->pinned;
    }
    run->pinned = NULL;
}
