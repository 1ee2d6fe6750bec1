/* Copies the recent part of a trace, and every older block that was still live when that began. */
#include "tools/recorder/flight.h"

#include "base/geometric.h"
#include "base/word_table.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEEP_UP_EVENTS = 8192 };

#define NEVER UINT64_MAX
#define DROPPED UINT64_MAX

/* A position is the index of an event in the old trace. */
struct window {
    int descriptor;
    void (*keep_up)(void *context);
    void *context;

    /* What the survey finds. */
    uint64_t event_count;
    uint64_t last_window;
    uint64_t last_snapshot;
    uint64_t last_usage;
    struct block {
        uint64_t death;
        union {
            uint64_t thread;     /* during the survey */
            uint64_t new_number; /* during and after a copy */
        };
    } * blocks;
    size_t block_count, block_capacity;
    struct word_table last_names;   /* from a thread to the position where it was last named */
    struct word_table needed_until; /* and to the last at which something of it lives */
    struct interner texts;
    struct word_table last_facts; /* from a key, as one of `texts`, to its last position */

    /* The state of a copy. */
    struct memgc_trace_writer *writer;
    struct geometric thinner;
    uint64_t start; /* the position where the recent part begins */
    uint64_t kept_blocks;
    uint64_t open_snapshots;
    const char *allocator, *named_allocator; /* in the old trace and in the copy; of `texts` */
};

typedef int visitor(struct window *window, uint64_t position,
                    const struct memgc_trace_event *event);

static ptrdiff_t read_input(void *context, void *buffer, size_t bytes)
{
    ssize_t got = read(*(int *)context, buffer, bytes);
    return got < 0 ? -errno : got;
}

static int visit_events(struct window *window, visitor *visit)
{
    struct memgc_trace_reader *reader;
    if (lseek(window->descriptor, 0, SEEK_SET) != 0)
        return -errno;
    int result = memgc_trace_reader_create(read_input, &window->descriptor, &reader);
    if (result != 0)
        return result;
    const struct memgc_trace_event *event;
    for (uint64_t position = 0; (result = memgc_trace_read(reader, &event)) > 0; position++) {
        if ((result = visit(window, position, event)) != 0)
            break;
        if (position % KEEP_UP_EVENTS == 0)
            window->keep_up(window->context);
    }
    memgc_trace_reader_destroy(reader);
    /* A trace that is still being written has no end mark. */
    return result == -ENODATA ? 0 : result == -EBADMSG ? -EIO : result;
}

static int raise_position(struct word_table *table, uint64_t thread, uint64_t position)
{
    if (position <= word_table_get(table, thread))
        return 0;
    return word_table_put(table, thread, position) ? 0 : -ENOMEM;
}

static uint64_t fact_key(struct window *window, const struct memgc_trace_event *event)
{
    return (uintptr_t)intern_text(&window->texts, event->fact.key);
}

static int survey(struct window *window, uint64_t position, const struct memgc_trace_event *event)
{
    window->event_count = position + 1;
    switch (event->kind) {
    case MEMGC_TRACE_ALLOCATION:
        window->blocks = must_grow(window->blocks, &window->block_capacity, window->block_count + 1,
                                   sizeof *window->blocks);
        window->blocks[window->block_count++] =
            (struct block){.death = NEVER, .thread = event->allocation.thread};
        return 0;
    case MEMGC_TRACE_DEATH:
        if (event->block < window->block_count)
            window->blocks[event->block].death = position;
        return 0;
    case MEMGC_TRACE_THREAD:
        return raise_position(&window->last_names, event->thread.id, position);
    case MEMGC_TRACE_CPU_SAMPLE:
        return raise_position(&window->needed_until, event->cpu_sample.thread, position);
    case MEMGC_TRACE_PAUSE:
        return raise_position(&window->needed_until, event->pause.thread, position);
    case MEMGC_TRACE_WINDOW:
        window->last_window = position;
        return 0;
    case MEMGC_TRACE_PATHS_BEGIN:
        window->last_snapshot = position;
        return 0;
    case MEMGC_TRACE_USAGE:
        window->last_usage = position;
        return 0;
    case MEMGC_TRACE_FACT:
        return raise_position(&window->last_facts, fact_key(window, event), position);
    default:
        return 0;
    }
}

int window_open(const char *path, void (*keep_up)(void *context), void *context,
                struct window **out)
{
    struct window *window = must_alloc(1, sizeof *window);
    window->keep_up = keep_up;
    window->context = context;
    window->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    int error = window->descriptor < 0 ? -errno : visit_events(window, survey);
    for (size_t i = 0; i < window->block_count && !error; i++)
        error = raise_position(&window->needed_until, window->blocks[i].thread,
                               window->blocks[i].death);
    if (error)
        window_close(window);
    else
        *out = window;
    return error;
}

uint64_t window_kept_blocks(const struct window *window)
{
    return window->kept_blocks;
}

bool window_renumber(const void *context, uint64_t *block)
{
    const struct window *window = context;
    *block = *block < window->block_count ? window->blocks[*block].new_number : DROPPED;
    return *block != DROPPED;
}

static bool keeps_allocation(struct window *window, struct memgc_trace_allocation *allocation)
{
    if (allocation->block >= window->block_count)
        return false;
    struct block *block = &window->blocks[allocation->block];
    allocation->samples =
        block->death >= window->start ? geometric_take(&window->thinner, allocation->samples) : 0;
    block->new_number = allocation->samples > 0 ? window->kept_blocks++ : DROPPED;
    return allocation->samples > 0;
}

/* Says whether an event belongs in the copy, and makes it fit for that. Of what changes over time,
 * the latest state is kept however old it is. */
static bool keeps(struct window *window, uint64_t position, struct memgc_trace_event *event)
{
    bool recent = position >= window->start;
    switch (event->kind) {
    case MEMGC_TRACE_INFO:
        event->info.rate *= window->thinner.rate;
        return true;
    case MEMGC_TRACE_ALLOCATION:
        return keeps_allocation(window, &event->allocation);
    case MEMGC_TRACE_PROMOTION:
    case MEMGC_TRACE_DEATH:
        return window_renumber(window, &event->block);
    case MEMGC_TRACE_THREAD:
        return recent || (position == word_table_get(&window->last_names, event->thread.id) &&
                          word_table_get(&window->needed_until, event->thread.id) >= window->start);
    case MEMGC_TRACE_USAGE:
        return recent || position == window->last_usage;
    case MEMGC_TRACE_FACT:
        if (strcmp(event->fact.key, FACT_ALLOCATOR) != 0)
            return recent ||
                   position == word_table_get(&window->last_facts, fact_key(window, event));
        window->allocator = intern_text(&window->texts, event->fact.text);
        return false;
    case MEMGC_TRACE_PATHS_BEGIN:
        if (!recent && position != window->last_snapshot)
            return false;
        window->open_snapshots++;
        return true;
    case MEMGC_TRACE_PATH:
        return window->open_snapshots > 0 && window_renumber(window, &event->path.block);
    case MEMGC_TRACE_PATHS_END:
        if (window->open_snapshots == 0)
            return false;
        window->open_snapshots--;
        return true;
    case MEMGC_TRACE_MODULE:
    case MEMGC_TRACE_NOTE:
        return true;
    case MEMGC_TRACE_WINDOW:
        return false;
    default:
        return recent;
    }
}

/* An allocator is named only before an allocation of its own that is kept. */
static int write_kept(struct window *window, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_ALLOCATION && window->allocator != window->named_allocator) {
        window->named_allocator = window->allocator;
        struct memgc_trace_event fact = {
            .kind = MEMGC_TRACE_FACT,
            .time_us = event->time_us,
            .fact = {.key = FACT_ALLOCATOR, .text = window->allocator}};
        int error = memgc_trace_write(window->writer, &fact);
        if (error)
            return error;
    }
    return memgc_trace_write(window->writer, event);
}

static int copy(struct window *window, uint64_t position, const struct memgc_trace_event *event)
{
    struct memgc_trace_event kept = *event;
    int error = keeps(window, position, &kept) ? write_kept(window, &kept) : 0;
    if (!error && position + 1 == window->start)
        error = memgc_trace_write(
            window->writer,
            &(struct memgc_trace_event){.kind = MEMGC_TRACE_WINDOW, .time_us = event->time_us});
    return error;
}

int window_copy(struct window *window, const struct window_choice *choice,
                struct memgc_trace_writer *writer)
{
    uint64_t complete_events = window->event_count - window->last_window - 1;
    window->start = window->event_count - (uint64_t)(complete_events * choice->recent_share);
    window->writer = writer;
    window->kept_blocks = window->open_snapshots = 0;
    window->allocator = window->named_allocator = NULL;
    geometric_start(&window->thinner, choice->sample_share, geometric_seed());
    int error = visit_events(window, copy);
    return error ? error : memgc_trace_flush(writer);
}

void window_close(struct window *window)
{
    if (window->descriptor >= 0)
        close(window->descriptor);
    word_table_clear(&window->last_names);
    word_table_clear(&window->needed_until);
    word_table_clear(&window->last_facts);
    interner_free(&window->texts);
    free(window->blocks);
    free(window);
}
