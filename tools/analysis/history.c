#include "tools/analysis/history.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Past this many cells, slices are fewer, which slows the growth of memory on a long trace. */
enum { MANY_CELLS = 1 << 21, FEW_SLICES = 64 };

/* Where a time of the present file falls in the history. */
static uint64_t placed(const struct history *history, uint64_t time_us)
{
    return file_clock_time(&history->analysis->file, time_us);
}

static void clear_timeline(struct timeline *timeline)
{
    timeline->end_us = 0;
    for (int track = 0; track < TRACK_COUNT; track++)
        series_clear(&timeline->tracks[track]);
}

static void begin_file(struct history *history)
{
    clear_timeline(&history->file_timeline);
    history->rss_read_us = 0;
}

static void follow_event(void *context, const struct memgc_trace_event *event)
{
    struct history *history = context;
    struct timeline *timeline = &history->file_timeline;
    const struct file_summary *file = &history->analysis->file;

    if (event->kind == MEMGC_TRACE_INFO || event->kind == MEMGC_TRACE_WINDOW)
        begin_file(history);
    uint64_t now_us = timeline->end_us = placed(history, file->now_us);
    series_record(&timeline->tracks[TRACK_LIVE], now_us, file->live_bytes);
    if (event->kind == MEMGC_TRACE_USAGE) {
        series_interpolate(&timeline->tracks[TRACK_RSS], history->rss_read_us, now_us,
                           usage_resident_bytes(&event->usage));
        history->rss_read_us = now_us;
    } else if (event->kind == MEMGC_TRACE_PAUSE) {
        const struct memgc_trace_pause *pause = &event->pause;
        uint64_t start_us = MIN(placed(history, pause->start_ns / 1000), now_us);
        series_record(&timeline->tracks[TRACK_PAUSES + pause->kind], start_us, 1);
        series_record(&timeline->tracks[TRACK_PAUSED_NS + pause->kind], start_us,
                      pause->duration_ns);
        series_record(&timeline->tracks[TRACK_LONGEST_NS + pause->kind], start_us,
                      pause->duration_ns);
    }
}

static void add_block(struct history *history, enum measure measure, const struct block *block)
{
    struct cells *cells = &history->cells;
    const struct process *process = history->analysis->file.process;
    cells_reach(cells, MAX(placed(history, history->analysis->file.now_us), process->clock_end_us),
                cells->count < MANY_CELLS ? CELLS_MAX_SLICES : FEW_SLICES);
    struct cell cell = {
        .weight = block->weight,
        .stack = block->stack,
        .origin = block->row,
        .born = placed(history, block->born_us) >> cells->shift,
        .died = CELL_SURVIVED,
        .measure = measure,
    };
    bool ends_with_process = !block->died && process->ended_early;
    if (measure == MEASURE_LIVE && (block->died || ends_with_process))
        cell.died = placed(history, block->end_us) >> cells->shift;
    cells_add(cells, &cell);
    /* It is gone from the timeline, but counts as live at the end, as it does in a report. */
    if (measure == MEASURE_LIVE && ends_with_process) {
        cell.died = CELL_LEFT_BEHIND;
        cells_add(cells, &cell);
    }
}

static void hold_for_peak(struct history *history, const struct block *block, int half)
{
    struct peak_blocks *held = &history->peak_blocks[half];
    if (held->instant != block->at_peak[half].instant)
        held->count = 0;
    held->instant = block->at_peak[half].instant;
    APPEND(
        held->items, held->count, held->capacity,
        (struct peak_block){block->at_peak[half].weight, block->born_us, block->row, block->stack});
}

static void add_peak(struct history *history, int half)
{
    struct peak_blocks *held = &history->peak_blocks[half];
    if (held->instant != history->analysis->file.peak_instants[half])
        return;
    for (const struct peak_block *it = held->items; held->count > 0; held->count--, it++)
        add_block(
            history, MEASURE_PEAK,
            &(struct block){
                .weight = it->weight, .born_us = it->born_us, .row = it->row, .stack = it->stack});
}

static void end_block(void *context, const struct block *block)
{
    struct history *history = context;
    add_block(history, MEASURE_LIVE, block);
    if (!block->restated)
        add_block(history, MEASURE_ALLOCATED, block);
    if (!block->restated && block->promoted)
        add_block(history, MEASURE_PROMOTED, block);
    for (int half = 0; half < PEAK_HALVES; half++)
        if (block->at_peak[half].instant)
            hold_for_peak(history, block, half);
}

static void add_cpu_sample(void *context, uint32_t row, const struct memgc_trace_event *event)
{
    struct history *history = context;
    double ns = event->cpu_sample.period_ns;
    struct block sample = {
        .weight = {.samples = 1, .ns = ns, .variance = ns * ns},
        .born_us = event->time_us,
        .row = row,
        .stack = history->analysis->latest_stack,
    };
    add_block(history, MEASURE_CPU, &sample);
}

static void add_timeline(struct timeline *sum, struct timeline *part, const struct process *process)
{
    for (int track = TRACK_LIVE; track <= TRACK_RSS && !process->is_being_recorded; track++) {
        series_extend(&part->tracks[track], part->end_us);
        part->tracks[track].level = 0;
    }
    sum->end_us = MAX(MAX(sum->end_us, part->end_us), process->clock_end_us);
    for (int track = 0; track < TRACK_COUNT; track++)
        series_overlay(&sum->tracks[track], &part->tracks[track], sum->end_us);
}

static void end_file(void *context)
{
    struct history *history = context;
    const struct file_summary *file = &history->analysis->file;
    for (int half = 0; half < PEAK_HALVES; half++)
        add_peak(history, half);
    add_timeline(&history->timeline, &history->file_timeline, file->process);

    APPEND(history->files, history->file_count, history->file_capacity,
           (struct history_file){
               .process = file->process,
               .rate = file->info.rate,
               .start_us = file->info.start_us,
               .window_us = file->window_us,
               .filter_shift_us = (int64_t)(file->process->since_run_us + file->now_us -
                                            placed(history, file->now_us)),
               .peak_us = file->process->peak_is_given ? file->process->peak_us
                                                       : placed(history, file->peak_us),
           });
}

struct history *history_create(struct analysis *analysis)
{
    static const struct observer observer = {
        .event = follow_event,
        .block_ended = end_block,
        .cpu_sampled = add_cpu_sample,
        .file_ended = end_file,
    };
    struct history *history = must_alloc(1, sizeof *history);
    history->analysis = analysis;
    for (int track = 0; track < TRACK_COUNT; track++) {
        enum series_kind kind = track < TRACK_PAUSES       ? SERIES_LEVEL
                                : track < TRACK_LONGEST_NS ? SERIES_TOTAL
                                                           : SERIES_MAXIMUM;
        history->timeline.tracks[track] = history->file_timeline.tracks[track] =
            (struct series){.kind = kind, .limit = TIMELINE_POINTS};
        series_extend(&history->timeline.tracks[track], 0);
    }
    analysis_observe(analysis, &observer, history);
    rss_account_observe(&history->rss, analysis);
    return history;
}

void history_finish(struct history *history)
{
    cells_seal(&history->cells);
    struct series shared = {.kind = SERIES_LEVEL, .limit = TIMELINE_POINTS};
    rss_account_finish(&history->rss, &shared, history->timeline.end_us);
    /* Otherwise the plain sum of the processes is all that there is. */
    if (history->rss.is_of_tree && history->rss.unshared_files < history->file_count) {
        struct series *track = &history->timeline.tracks[TRACK_RSS];
        series_extend(&shared, history->timeline.end_us);
        series_clear(track);
        *track = shared;
    } else {
        series_clear(&shared);
    }
}

void history_destroy(struct history *history)
{
    free(history->files);
    for (int half = 0; half < PEAK_HALVES; half++)
        free(history->peak_blocks[half].items);
    clear_timeline(&history->timeline);
    clear_timeline(&history->file_timeline);
    cells_free(&history->cells);
    free(history);
}
