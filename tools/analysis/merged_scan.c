#include "tools/analysis/merged_scan.h"

#include "base/word_table.h"
#include "tools/input/trace_file.h"
#include "tools/support/memory.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

struct scanned_trace {
    struct process *process;
    const char *path;
    bool counts; /* toward the peak */
    struct trace_file *file;
    const struct memgc_trace_event *next;
    uint64_t due_us; /* since the epoch: when it is to be opened, or its next event happens */
    uint64_t events;
    bool in_loss_snapshot; /* a block that it does not reach is still live */

    struct peak_scale scale;
    struct word_table words;            /* from a live block's number to its size */
    struct word_table samples;          /* and to its samples beyond the first, if there are any */
    uint64_t peak_serials[PEAK_HALVES]; /* of the peaks that the process's `peak_events` are for */
};

struct merged_scan {
    const struct filter *filter;
    struct process *processes; /* by path, as is the next */
    const char **paths;
    struct process **list;        /* of those whose traces could be read, by start */
    struct scanned_trace *traces; /* in the same order */
    size_t count;
    int passes_left;

    struct scanned_trace **queue; /* a binary heap, by `due_us` */
    size_t queue_length;
    struct peak peak;
    uint64_t peak_serials[PEAK_HALVES]; /* each rises whenever its half's instant moves */
    const struct process *peak_process; /* whose event last moved the first half's instant */
    uint64_t peak_us;                   /* in that process's time */
};

static struct trace_file *open_quietly(const char *path)
{
    return trace_file_open(path, TRACE_FILE_QUIET, &trace_no_listener);
}

static bool read_start(struct process *process, const char *path)
{
    struct trace_file *file = open_quietly(path);
    if (!file)
        return false;
    const struct memgc_trace_event *event = trace_file_next(file);
    if (event)
        *process = (struct process){.pid = event->info.pid,
                                    .is_scanned = true,
                                    .start_us = event->info.start_us,
                                    .is_being_recorded = trace_is_being_recorded(path)};
    trace_file_close(file);
    return process->is_scanned;
}

/* To save a pass over all traces at each new peak, a trace notes it only just before its next
 * event. */
static void note_peak(const struct merged_scan *scan, struct scanned_trace *trace)
{
    for (int half = 0; half < PEAK_HALVES; half++) {
        if (trace->peak_serials[half] != scan->peak_serials[half]) {
            trace->peak_serials[half] = scan->peak_serials[half];
            trace->process->peak_events[half] = trace->events;
        }
    }
}

static void add_block(struct merged_scan *scan, struct scanned_trace *trace,
                      const struct memgc_trace_allocation *block)
{
    uint64_t words = block->words + block->has_header;
    if (!word_table_put(&trace->words, block->block, words) ||
        (block->samples != 1 && !word_table_put(&trace->samples, block->block, block->samples - 1)))
        must(NULL);
    const struct peak_part part = peak_part_of(&trace->scale, block->block, words, block->samples);
    unsigned moved = peak_add(&scan->peak, &part);
    for (int half = 0; half < PEAK_HALVES; half++)
        scan->peak_serials[half] += moved >> half & 1;
    if (moved & 1) {
        scan->peak_process = trace->process;
        scan->peak_us = trace->process->end_us;
    }
}

struct removal {
    struct merged_scan *scan;
    struct scanned_trace *trace;
};

/* Takes an entry of `words` out of the sum. For word_table_filter(), it keeps none. */
static bool take_out(struct word_entry *entry, void *context)
{
    const struct removal *removal = context;
    struct scanned_trace *trace = removal->trace;
    uint64_t samples = 1 + word_table_take(&trace->samples, entry->key);
    const struct peak_part part = peak_part_of(&trace->scale, entry->key, entry->value, samples);
    peak_remove(&removal->scan->peak, &part);
    return false;
}

static void remove_block(struct merged_scan *scan, struct scanned_trace *trace, uint64_t block)
{
    struct word_entry *entry = word_table_find(&trace->words, block);
    if (entry) {
        take_out(entry, &(struct removal){scan, trace});
        word_table_remove(&trace->words, entry);
    }
}

static void take_event(struct merged_scan *scan, struct scanned_trace *trace,
                       const struct memgc_trace_event *event)
{
    struct process *process = trace->process;
    trace->events++;
    process->end_us = MAX(process->end_us, event->time_us);
    if (event->kind == MEMGC_TRACE_ALLOCATION && trace->counts)
        add_block(scan, trace, &event->allocation);
    else if (event->kind == MEMGC_TRACE_DEATH)
        remove_block(scan, trace, event->block);
    else if (event->kind == MEMGC_TRACE_PATH && !event->path.text && !trace->in_loss_snapshot)
        remove_block(scan, trace, event->path.block);
    else if (event->kind == MEMGC_TRACE_PATHS_BEGIN || event->kind == MEMGC_TRACE_PATHS_END)
        trace->in_loss_snapshot =
            event->kind == MEMGC_TRACE_PATHS_BEGIN && snapshot_finds_losses(event->heap);
    else if (event->kind == MEMGC_TRACE_INFO)
        trace->scale = peak_scale_of(&event->info);
    else if (event->kind == MEMGC_TRACE_WINDOW)
        process->window_us = event->time_us;
    else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_RUN) == 0)
        process->run = event->fact.number;
}

/* A process that is still being recorded lives on past its last event. */
static void end_trace(struct merged_scan *scan, struct scanned_trace *trace)
{
    note_peak(scan, trace);
    if (!trace->process->is_being_recorded)
        word_table_filter(&trace->words, take_out, &(struct removal){scan, trace});
    word_table_clear(&trace->words);
    word_table_clear(&trace->samples);
    trace->process->is_whole = trace_file_is_whole(trace->file);
    trace_file_close(trace->file);
}

/* Returns false once the trace has ended. */
static bool advance(struct merged_scan *scan, struct scanned_trace *trace)
{
    note_peak(scan, trace);
    if (trace->file)
        take_event(scan, trace, trace->next);
    else if (!(trace->file = open_quietly(trace->path)))
        return false;
    trace->next = trace_file_next(trace->file);
    if (trace->next)
        trace->due_us = MAX(trace->due_us, trace->process->start_us + trace->next->time_us);
    else
        end_trace(scan, trace);
    return trace->next;
}

static void sift_down(struct merged_scan *scan)
{
    struct scanned_trace **queue = scan->queue;
    for (size_t parent = 0, child; (child = 2 * parent + 1) < scan->queue_length; parent = child) {
        if (child + 1 < scan->queue_length && queue[child + 1]->due_us < queue[child]->due_us)
            child++;
        if (queue[parent]->due_us <= queue[child]->due_us)
            return;
        struct scanned_trace *later = queue[parent];
        queue[parent] = queue[child];
        queue[child] = later;
    }
}

static void publish_peak(const struct merged_scan *scan)
{
    struct scanned_trace *traces = scan->traces;
    size_t count = scan->count, counted = 0;
    for (size_t i = 0; i < count; i++)
        counted += traces[i].counts;
    const struct process *holder = scan->peak_process;
    for (size_t i = 0; i < count; i++) {
        struct process *process = traces[i].process;
        if (process->is_being_recorded)
            note_peak(scan, &traces[i]);
        for (int half = 0; half < PEAK_HALVES; half++)
            if (traces[i].peak_serials[half] != scan->peak_serials[half])
                process->peak_events[half] = 0;
        process->peak_is_given = counted > 1;
        if (holder)
            process->peak_us =
                holder->offset_us + scan->peak_us - MIN(holder->window_us, scan->peak_us);
    }
}

/* `list` is by start, which makes the queue a heap as it stands. */
static void begin_pass(struct merged_scan *scan)
{
    scan->peak = (struct peak){0};
    scan->peak_process = NULL;
    memset(scan->peak_serials, 0, sizeof scan->peak_serials);
    for (size_t i = 0; i < scan->count; i++) {
        struct process *process = scan->list[i];
        scan->traces[i] = (struct scanned_trace){.process = process,
                                                 .path = scan->paths[process - scan->processes],
                                                 .counts = process_passes(process, scan->filter),
                                                 .due_us = process->start_us};
        process->end_us = 0;
        memset(process->peak_events, 0, sizeof process->peak_events);
        scan->queue[scan->queue_length++] = &scan->traces[i];
    }
}

bool merged_scan_advance(struct merged_scan *scan, uint64_t events)
{
    for (; scan->passes_left > 0; scan->passes_left--) {
        if (scan->queue_length == 0)
            begin_pass(scan);
        while (scan->queue_length > 0) {
            if (events-- == 0)
                return false;
            if (!advance(scan, scan->queue[0]))
                scan->queue[0] = scan->queue[--scan->queue_length];
            sift_down(scan);
        }
        processes_place(scan->list, scan->count);
        publish_peak(scan);
    }
    return true;
}

static int compare_starts(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return COMPARE(a->start_us, b->start_us) ?: COMPARE(a, b);
}

static bool can_read_twice(char *const *paths, size_t count)
{
    struct stat status;
    for (size_t i = 0; i < count; i++)
        if (strcmp(paths[i], "-") == 0 ||
            (stat(paths[i], &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return false;
    return true;
}

struct merged_scan *merged_scan_create(char *const *paths, size_t count,
                                       const struct filter *filter)
{
    struct merged_scan *scan = must_alloc(1, sizeof *scan);
    *scan = (struct merged_scan){.filter = filter,
                                 .processes = must_alloc(count, sizeof(struct process)),
                                 .paths = must_alloc(count, sizeof(char *)),
                                 .list = must_alloc(count, sizeof(struct process *)),
                                 .traces = must_alloc(count, sizeof(struct scanned_trace)),
                                 .queue = must_alloc(count, sizeof(struct scanned_trace *))};
    if (count < 2 || !can_read_twice(paths, count))
        return scan;
    trace_files_allow_many();
    for (size_t i = 0; i < count; i++) {
        scan->paths[i] = paths[i];
        if (read_start(&scan->processes[i], paths[i]))
            scan->list[scan->count++] = &scan->processes[i];
    }
    SORT(scan->list, scan->count, compare_starts);
    /* Only a first pass tells which processes were still running at the end. */
    scan->passes_left = filter->only_running ? 2 : 1;
    return scan;
}

void merged_scan_destroy(struct merged_scan *scan)
{
    for (size_t i = 0; i < scan->queue_length; i++)
        if (scan->queue[i]->file)
            end_trace(scan, scan->queue[i]);
    free(scan->processes);
    free(scan->paths);
    free(scan->list);
    free(scan->traces);
    free(scan->queue);
    free(scan);
}

const struct process *merged_scan_process(const struct merged_scan *scan, size_t path_index)
{
    return &scan->processes[path_index];
}

double merged_scan_peak_bytes(const struct merged_scan *scan)
{
    return peak_bytes(&scan->peak);
}
