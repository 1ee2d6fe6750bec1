/* Takes in events, and keeps the figures that belong to no row. */
#include "tools/analysis/merged_scan.h"
#include "tools/analysis/state.h"
#include "tools/support/memory.h"
#include "trace/locks.h"

#include <stdlib.h>
#include <sys/param.h>

static void add_note(void *context, const char *text)
{
    struct analysis_state *state = context;
    struct summary *summary = &state->public.summary;
    const char *note = intern_text(&state->notes, text);
    if (state->notes.count > summary->note_count)
        APPEND(summary->notes, summary->note_count, state->note_capacity, note);
}

struct analysis *analysis_create(const struct filter *filter, enum analysis_depth depth)
{
    struct analysis_state *state = must_alloc(1, sizeof *state);
    if (!filter)
        filter = state->no_filter = filter_create();
    state->filter = state->given_filter = filter;
    state->filtering = filter->active;
    state->public.summary.lacks_blocks = filter->hides_blocks;
    state->takes_mappings = filter->mapped;
    state->public.locator = locator_create(add_note, state);
    analysis_set_depth(&state->public, depth);
    return &state->public;
}

void analysis_set_depth(struct analysis *analysis, enum analysis_depth depth)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    if (state->naming)
        naming_destroy(state->naming);
    state->depth = depth;
    state->naming = naming_create(&analysis->stacks, state->given_filter, depth, analysis->locator);
}

void analysis_destroy(struct analysis *analysis)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    accounts_free(state);
    rows_free(state);
    mappings_clear(state);
    facts_clear(state);
    naming_destroy(state->naming);
    locator_destroy(analysis->locator);
    stacks_free(&analysis->stacks);
    filter_destroy(state->no_filter);
    interner_free(&state->notes);
    free(analysis->summary.notes);
    free(analysis->summary.unseen_heaps);
    endings_free(&analysis->summary.endings);
    free(state->spans);
    for (size_t i = 0; i < analysis->summary.files; i++)
        free(state->processes[i]);
    free(state->processes);
    free(state);
}

bool analysis_has_picked(const struct analysis *analysis, uint64_t pid)
{
    const struct filter *filter = ((const struct analysis_state *)analysis)->given_filter;
    return filter->patterns[PATTERN_PROCESS] && filter_admits_process(filter, pid);
}

bool analysis_is_of_mappings(const struct analysis *analysis)
{
    return ((const struct analysis_state *)analysis)->takes_mappings;
}

void analysis_observe(struct analysis *analysis, const struct observer *observer, void *context)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    if (state->observer_count == MAX_OBSERVERS)
        abort();
    state->events_observed |= observer->event != NULL;
    state->observers[state->observer_count].calls = observer;
    state->observers[state->observer_count++].context = context;
}

static const struct process *add_process(struct analysis_state *state,
                                         const struct memgc_trace_info *info)
{
    struct process *process = must_alloc(1, sizeof *process);
    *process = state->next_process;
    state->next_process = (struct process){0};
    process->pid = info->pid;
    process->program = info->executable;
    size_t index = state->public.summary.files;
    GROW(state->processes, state->process_capacity, index + 1);
    return state->processes[index] = process;
}

/* The user's times count from the start of the run, and a file's from that of its process. */
static void fit_filter(struct analysis_state *state, const struct process *process)
{
    struct filter *filter = &state->file_filter;
    *filter = *state->given_filter;
    state->filter = filter;
    uint64_t since_us = process->since_run_us;
    struct bounds *time = &filter->time_us, *live = &filter->live_us;
    bool asks_live = live->least <= live->most;
    bool is_absent = time->most < since_us || (asks_live && live->least < since_us) ||
                     (asks_live && process->ended_early && live->most - since_us > process->end_us);
    if (is_absent) {
        *time = (struct bounds){UINT64_MAX, 0};
        return;
    }
    *time = (struct bounds){time->least - MIN(time->least, since_us), time->most - since_us};
    if (asks_live)
        *live = (struct bounds){live->least - since_us, live->most - since_us};
}

static void begin_file(struct analysis_state *state, struct memgc_trace_info info)
{
    analysis_end_file(&state->public);
    facts_clear(state);
    /* The reader's strings go when the file is closed. */
    info.executable = intern_text(&state->texts, info.executable);
    info.host = intern_text(&state->texts, info.host);
    info.parameters = intern_text(&state->texts, info.parameters);
    info.context = intern_text(&state->texts, info.context);

    struct file_summary *file = &state->public.file;
    *file = (struct file_summary){.info = info};
    file->process = add_process(state, &info);
    naming_begin_file(state->naming, info.executable);
    fit_filter(state, file->process);
    state->live_before_file = state->public.summary.weights[MEASURE_LIVE];
    state->public.summary.files++;
    state->peak_scale = peak_scale_of(&info);
    file->sample_bytes = info.rate > 0 ? (double)info.word_bits / 8 / info.rate : 0;
    state->paused_until_ns = 0;
    state->in_file = true;
}

static void add_cpu_sample(struct analysis_state *state, const struct memgc_trace_event *event)
{
    state->public.summary.cut_stacks += event->cpu_sample.stack.cut;
    uint32_t row = rows_find(state, event);
    if (row == NO_ROW)
        return;
    double ns = (double)event->cpu_sample.period_ns;
    const struct weight weight = {.samples = 1, .ns = ns, .variance = ns * ns};
    rows_credit(state, row, MEASURE_CPU, &weight);
    if (event->cpu_sample.in_collector)
        rows_credit(state, row, MEASURE_COLLECTOR, &weight);
    NOTIFY(state, cpu_sampled, row, event);
}

static void add_pause(struct analysis_state *state, const struct memgc_trace_pause *pause)
{
    struct summary *summary = &state->public.summary;
    state->public.file.pauses++;
    summary->pauses++;
    summary->longest_pause_ns = MAX(summary->longest_pause_ns, pause->duration_ns);
    uint64_t end_ns = pause->start_ns + pause->duration_ns;
    if (end_ns > state->paused_until_ns) {
        summary->paused_ns += end_ns - MAX(pause->start_ns, state->paused_until_ns);
        state->paused_until_ns = end_ns;
    }
}

static void add_drops(struct memgc_trace_drops *total, const struct memgc_trace_drops *drops)
{
    total->samples += drops->samples;
    total->cpu_samples += drops->cpu_samples;
    total->other_events += drops->other_events;
}

static void add_extra(struct analysis_state *state, const struct memgc_trace_event *event)
{
    switch (event->kind) {
    case MEMGC_TRACE_PATHS_BEGIN:
    case MEMGC_TRACE_PATHS_END:
        state->in_loss_snapshot =
            event->kind == MEMGC_TRACE_PATHS_BEGIN && snapshot_finds_losses(event->heap);
        break;
    case MEMGC_TRACE_PATH:
        accounts_follow_path(state, event);
        break;
    case MEMGC_TRACE_WINDOW:
        state->public.file.window_us = event->time_us;
        accounts_start_window(state);
        break;
    case MEMGC_TRACE_CPU_SAMPLE:
        add_cpu_sample(state, event);
        break;
    case MEMGC_TRACE_PAUSE:
        add_pause(state, &event->pause);
        break;
    case MEMGC_TRACE_THREAD:
        rows_name_thread(state, &event->thread);
        break;
    case MEMGC_TRACE_DROPS:
        add_drops(&state->public.summary.drops, &event->drops);
        break;
    case MEMGC_TRACE_NOTE:
        add_note(state, event->note);
        break;
    case MEMGC_TRACE_FACT:
        facts_add(state, event);
        break;
    default:
        break;
    }
    locator_add(state->public.locator, event);
    NOTIFY(state, extra_event, event);
}

void analysis_take(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct analysis *analysis = &state->public;
    struct file_summary *file = &analysis->file;
    file->now_us = MAX(file->now_us, event->time_us);

    if (event->kind == MEMGC_TRACE_ALLOCATION) {
        file->allocations++;
        file->allocated_bytes += (double)event->allocation.samples * file->sample_bytes;
        file->last_allocation_us = file->now_us;
        analysis->summary.has_minor_heap |= event->allocation.heap == MEMGC_TRACE_MINOR;
        analysis->summary.cut_stacks += event->allocation.stack.cut;
        accounts_allocate(state, event);
    } else if (event->kind == MEMGC_TRACE_DEATH) {
        accounts_release(state, event);
    } else if (event->kind == MEMGC_TRACE_PROMOTION) {
        accounts_promote(state, event->block);
    } else if (event->kind == MEMGC_TRACE_INFO) {
        begin_file(state, event->info);
        locator_add(analysis->locator, event);
    } else {
        add_extra(state, event);
    }
    file->events++;
    if (file->process->peak_is_given)
        accounts_follow_given_peak(state);
    if (state->events_observed)
        NOTIFY(state, event, event);
}

void analysis_add(struct analysis *analysis, const struct memgc_trace_event *event)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    (state->takes_mappings ? mappings_add : analysis_take)(state, event);
}

/* Processes may run side by side or days apart, so their duration is that of the union. */
static void add_span(struct analysis_state *state, struct time_span span)
{
    struct summary *summary = &state->public.summary;
    GROW(state->spans, state->span_capacity, summary->files);
    size_t place = summary->files - 1;
    for (; place > 0 && state->spans[place - 1].start_us > span.start_us; place--)
        state->spans[place] = state->spans[place - 1];
    state->spans[place] = span;

    if (state->public.file.pauses > 0)
        summary->collected_us += span.end_us - span.start_us;
    summary->duration_us = 0;
    uint64_t covered_us = 0;
    for (size_t i = 0; i < summary->files; i++) {
        if (state->spans[i].end_us > covered_us) {
            summary->duration_us +=
                state->spans[i].end_us - MAX(state->spans[i].start_us, covered_us);
            covered_us = state->spans[i].end_us;
        }
    }
}

void analysis_end_file(struct analysis *analysis)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    if (!state->in_file)
        return;
    state->in_file = false;
    const struct file_summary *file = &analysis->file;
    add_span(state, (struct time_span){file->info.start_us + file->window_us,
                                       file->info.start_us + file->now_us});
    accounts_end_file(state);
    endings_add_file(&analysis->summary.endings, analysis,
                     state->given_filter->patterns[PATTERN_PROCESS] != NULL);

    if (file->process->ended_early) {
        struct summary *summary = &analysis->summary;
        summary->ended_files++;
        weight_add(&summary->ended_live, &summary->weights[MEASURE_LIVE]);
        weight_subtract(&summary->ended_live, &state->live_before_file);
    }
    NOTIFY(state, file_ended);
    rows_end_file(state);
}

/* Returns false if the file was not read whole and sound. */
static bool read_file(struct analysis_state *state, const char *path, struct process process,
                      const struct trace_listener *listener)
{
    struct analysis *analysis = &state->public;
    bool is_growing = trace_is_being_recorded(path);
    struct trace_file *file = trace_file_open(path, TRACE_FILE_WHOLE, listener);
    const struct memgc_trace_event *event = file ? trace_file_next(file) : NULL;
    if (event) {
        process.pid = event->info.pid;
        if (!process_passes(&process, state->given_filter))
            return trace_file_close(file) == TRACE_READ;
        state->next_process = process;
    }
    for (; event; event = trace_file_next(file))
        analysis_add(analysis, event);
    analysis_end_file(analysis);
    bool is_whole = file && trace_file_is_whole(file);
    analysis->summary.incomplete_files += !is_whole;
    analysis->summary.growing_files += !is_whole && is_growing;
    return file && trace_file_close(file) == TRACE_READ;
}

enum trace_outcome analysis_read(struct analysis *analysis, char *const *paths, int count,
                                 const struct trace_listener *listener)
{
    struct analysis_state *state = (struct analysis_state *)analysis;
    struct merged_scan *scan = merged_scan_create(paths, count, state->given_filter);
    merged_scan_advance(scan, UINT64_MAX);
    size_t files_before = analysis->summary.files;
    bool all_read = true;
    for (int i = 0; i < count; i++)
        all_read &= read_file(state, paths[i], *merged_scan_process(scan, i), listener);
    merged_scan_destroy(scan);

    if (analysis->summary.files > files_before)
        return all_read ? TRACE_READ : TRACE_DAMAGED;
    if (all_read)
        listener->problem(listener->context, true,
                          "no trace is of such a process; --group process lists those that there "
                          "are");
    return TRACE_UNREADABLE;
}
