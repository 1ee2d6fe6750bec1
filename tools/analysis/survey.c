/* Reads several traces side by side, in the order of the wall clock, to learn when each process
 * lived and when they held the most together. A file is open only while its process lives. */
#include "tools/analysis/processes.h"

#include "base/word_table.h"
#include "tools/input/trace_file.h"
#include "tools/support/memory.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

struct lane {
    struct process *process;
    const char *path;
    bool counts; /* toward the peak */
    struct trace_file *file;
    const struct memgc_trace_event *next;
    uint64_t due_us; /* since the epoch: when it is to be opened, or its next event happens */
    uint64_t events;

    struct peak_scale scale;
    struct word_table words;            /* from a live block's number to its size */
    struct word_table samples;          /* and to its samples beyond the first, if there are any */
    uint64_t peak_serials[PEAK_HALVES]; /* of the peaks that the process's `peak_events` are for */
};

struct survey {
    struct lane **queue; /* a binary heap, by `due_us` */
    size_t queue_length;
    struct peak peak;
    uint64_t peak_serials[PEAK_HALVES]; /* each rises whenever its half's instant moves */
    const struct process *peak_process; /* whose event moved the first half's last */
    uint64_t peak_us;                   /* in that one's time */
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
                                    .is_surveyed = true,
                                    .start_us = event->info.start_us,
                                    .is_being_recorded = trace_is_being_recorded(path)};
    trace_file_close(file);
    return process->is_surveyed;
}

/* A new peak is not told to every lane. Each catches up just before it changes. */
static void catch_up(const struct survey *survey, struct lane *lane)
{
    for (int half = 0; half < PEAK_HALVES; half++) {
        if (lane->peak_serials[half] != survey->peak_serials[half]) {
            lane->peak_serials[half] = survey->peak_serials[half];
            lane->process->peak_events[half] = lane->events;
        }
    }
}

static void add_block(struct survey *survey, struct lane *lane,
                      const struct memgc_trace_allocation *block)
{
    uint64_t words = block->words + block->has_header;
    if (!word_table_put(&lane->words, block->block, words) ||
        (block->samples != 1 && !word_table_put(&lane->samples, block->block, block->samples - 1)))
        must(NULL);
    const struct peak_part part = peak_part_of(&lane->scale, block->block, words, block->samples);
    unsigned moved = peak_add(&survey->peak, &part);
    for (int half = 0; half < PEAK_HALVES; half++)
        survey->peak_serials[half] += moved >> half & 1;
    if (moved & 1) {
        survey->peak_process = lane->process;
        survey->peak_us = lane->process->end_us;
    }
}

struct removal {
    struct survey *survey;
    struct lane *lane;
};

/* Takes an entry of `words` out of the sum. For word_table_filter(), it keeps none. */
static bool take_out(struct word_entry *entry, void *context)
{
    const struct removal *removal = context;
    struct lane *lane = removal->lane;
    struct word_entry *more = word_table_find(&lane->samples, entry->key);
    const struct peak_part part =
        peak_part_of(&lane->scale, entry->key, entry->value, more ? more->value + 1 : 1);
    peak_remove(&removal->survey->peak, &part);
    if (more)
        word_table_remove(&lane->samples, more);
    return false;
}

static void remove_block(struct survey *survey, struct lane *lane, uint64_t block)
{
    struct word_entry *entry = word_table_find(&lane->words, block);
    if (entry) {
        take_out(entry, &(struct removal){survey, lane});
        word_table_remove(&lane->words, entry);
    }
}

static void take_event(struct survey *survey, struct lane *lane,
                       const struct memgc_trace_event *event)
{
    struct process *process = lane->process;
    lane->events++;
    process->end_us = MAX(process->end_us, event->time_us);
    if (event->kind == MEMGC_TRACE_ALLOCATION && lane->counts)
        add_block(survey, lane, &event->allocation);
    else if (event->kind == MEMGC_TRACE_DEATH)
        remove_block(survey, lane, event->block);
    else if (event->kind == MEMGC_TRACE_PATH && !event->path.text)
        remove_block(survey, lane, event->path.block);
    else if (event->kind == MEMGC_TRACE_INFO)
        lane->scale = peak_scale_of(&event->info);
    else if (event->kind == MEMGC_TRACE_WINDOW)
        process->window_us = event->time_us;
    else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_RUN) == 0)
        process->run = event->fact.number;
}

/* A process that is still being recorded lives on past its last event. */
static void end_lane(struct survey *survey, struct lane *lane)
{
    catch_up(survey, lane);
    if (!lane->process->is_being_recorded)
        word_table_filter(&lane->words, take_out, &(struct removal){survey, lane});
    word_table_clear(&lane->words);
    word_table_clear(&lane->samples);
    lane->process->is_whole = trace_file_is_whole(lane->file);
    trace_file_close(lane->file);
}

/* Returns false once the lane has ended. */
static bool advance(struct survey *survey, struct lane *lane)
{
    catch_up(survey, lane);
    if (lane->file)
        take_event(survey, lane, lane->next);
    else if (!(lane->file = open_quietly(lane->path)))
        return false;
    lane->next = trace_file_next(lane->file);
    if (lane->next)
        lane->due_us = MAX(lane->due_us, lane->process->start_us + lane->next->time_us);
    else
        end_lane(survey, lane);
    return lane->next;
}

static void sift_down(struct survey *survey)
{
    struct lane **queue = survey->queue;
    for (size_t parent = 0, child; (child = 2 * parent + 1) < survey->queue_length;
         parent = child) {
        if (child + 1 < survey->queue_length && queue[child + 1]->due_us < queue[child]->due_us)
            child++;
        if (queue[parent]->due_us <= queue[child]->due_us)
            return;
        struct lane *later = queue[parent];
        queue[parent] = queue[child];
        queue[child] = later;
    }
}

static void give_peak(const struct survey *survey, struct lane *lanes, size_t count)
{
    size_t counted = 0;
    for (size_t i = 0; i < count; i++)
        counted += lanes[i].counts;
    const struct process *holder = survey->peak_process;
    for (size_t i = 0; i < count; i++) {
        struct process *process = lanes[i].process;
        if (process->is_being_recorded)
            catch_up(survey, &lanes[i]);
        for (int half = 0; half < PEAK_HALVES; half++)
            if (lanes[i].peak_serials[half] != survey->peak_serials[half])
                process->peak_events[half] = 0;
        process->peak_is_given = counted > 1;
        if (holder)
            process->peak_us =
                holder->offset_us + survey->peak_us - MIN(holder->window_us, survey->peak_us);
    }
}

/* `list` is by start, which makes it a heap as it stands. */
static void walk(struct process **list, size_t count, const struct process *processes,
                 char *const *paths, const struct filter *filter)
{
    struct lane *lanes = must_alloc(count, sizeof *lanes);
    struct survey survey = {.queue = must_alloc(count, sizeof(struct lane *)),
                            .queue_length = count};
    for (size_t i = 0; i < count; i++) {
        lanes[i] = (struct lane){.process = list[i],
                                 .path = paths[list[i] - processes],
                                 .counts = process_passes(list[i], filter),
                                 .due_us = list[i]->start_us};
        list[i]->end_us = 0;
        memset(list[i]->peak_events, 0, sizeof list[i]->peak_events);
        survey.queue[i] = &lanes[i];
    }
    while (survey.queue_length > 0) {
        if (!advance(&survey, survey.queue[0]))
            survey.queue[0] = survey.queue[--survey.queue_length];
        sift_down(&survey);
    }
    processes_place(list, count);
    give_peak(&survey, lanes, count);
    free(survey.queue);
    free(lanes);
}

static int compare_starts(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return a->start_us != b->start_us ? (a->start_us > b->start_us ? 1 : -1) : (a > b) - (a < b);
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

void processes_survey(struct process *processes, char *const *paths, size_t count,
                      const struct filter *filter)
{
    if (count < 2 || !can_read_twice(paths, count))
        return;
    trace_files_allow_many();
    struct process **list = must_alloc(count, sizeof(struct process *));
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        if (read_start(&processes[i], paths[i]))
            list[length++] = &processes[i];
    qsort(list, length, sizeof(struct process *), compare_starts);

    walk(list, length, processes, paths, filter);
    /* Only the first walk has told which processes this leaves. */
    if (filter->only_running)
        walk(list, length, processes, paths, filter);
    free(list);
}
