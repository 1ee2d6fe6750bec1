#include "tools/recorder/flight/window.h"

#include "base/geometric.h"
#include "base/word_table.h"
#include "tools/recorder/flight/replaced_arrays.h"
#include "tools/recorder/flight/window_mappings.h"
#include "tools/recorder/flight/window_snapshots.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "trace/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Blocks are kept in chunks, since to move a gigabyte of them would stop the encoder. */
enum { CHUNK_BLOCKS = 4096 };

/* Of the readings of memory, the last in each of up to so many parts of the run is kept. */
enum { READING_PARTS = 16 };

#define NEVER UINT64_MAX
#define DROPPED UINT64_MAX

/* A position is the index of an event in the old trace. */
struct flight_window {
    /* The present pass. */
    struct memgc_trace_reader *reader;
    int descriptor;
    uint64_t offset, end_offset;
    uint64_t position;

    /* What the survey finds. */
    uint64_t event_count;
    uint64_t last_window;
    uint64_t last_usage;
    uint64_t end_us;
    struct surveyed_block {
        uint64_t death;
        union {
            uint64_t thread;     /* during the survey */
            uint64_t new_number; /* during and after a copy */
        };
    } * *chunks;
    size_t chunk_count, chunk_capacity;
    uint64_t block_count;
    struct window_snapshots snapshots;
    struct word_table last_names;   /* from a thread to the position where it was last named */
    struct word_table needed_until; /* and to the last at which an event needs its name */
    struct word_table live_counts;  /* and to the number of its blocks that never die */
    struct window_mappings mappings;
    struct interner texts;
    struct word_table last_facts;  /* from a key, as one of `texts`, to its last position */
    struct word_table stood_until; /* from the position of a reading to the time of the next */
    struct replaced_arrays replaced;

    /* The state of a copy. */
    struct memgc_trace_writer *writer;
    struct geometric thinner;
    uint64_t start; /* the position where the recent part begins */
    uint64_t kept_blocks;
    struct memgc_trace_event allocator; /* the last such fact read; its text is one of `texts` */
    const char *named_allocator;        /* the last that the copy has named */
};

static ptrdiff_t read_input(void *context, void *buffer, size_t bytes)
{
    struct flight_window *window = context;
    if (window->offset == window->end_offset)
        return -EAGAIN;
    ssize_t got = pread(window->descriptor, buffer, MIN(bytes, window->end_offset - window->offset),
                        (off_t)window->offset);
    if (got < 0)
        return -errno;
    window->offset += got;
    return got;
}

static void begin_pass(struct flight_window *window)
{
    memgc_trace_reader_destroy(window->reader);
    if (memgc_trace_reader_create(read_input, window, &window->reader) != 0)
        must(NULL);
    window->offset = window->position = 0;
}

static struct surveyed_block *block_at(const struct flight_window *window, uint64_t number)
{
    return &window->chunks[number / CHUNK_BLOCKS][number % CHUNK_BLOCKS];
}

static void add_block(struct flight_window *window, uint64_t thread)
{
    if (window->block_count == window->chunk_count * CHUNK_BLOCKS) {
        APPEND(window->chunks, window->chunk_count, window->chunk_capacity,
               must_alloc(CHUNK_BLOCKS, sizeof(struct surveyed_block)));
    }
    *block_at(window, window->block_count++) =
        (struct surveyed_block){.death = NEVER, .thread = thread};
}

static int count_live(struct flight_window *window, uint64_t thread, int change)
{
    struct word_entry *entry = word_table_claim(&window->live_counts, thread);
    if (entry)
        entry->value += change;
    return entry ? 0 : -ENOMEM;
}

static int raise_position(struct word_table *table, uint64_t key, uint64_t position)
{
    if (position <= word_table_get(table, key))
        return 0;
    return word_table_put(table, key, position) ? 0 : -ENOMEM;
}

/* A fact replaces the last with its key, but each interpreter and each unseen heap keeps its own.
 * The interpreters' numbers are small, so they differ from the addresses of texts. */
static uint64_t fact_key(struct flight_window *window, const struct memgc_trace_event *event)
{
    if (strcmp(event->fact.key, FACT_INTERPRETER) == 0)
        return event->fact.number % LOCATION_ID_INTERPRETERS;
    /* Nor does one unrecorded process replace another. */
    if (strcmp(event->fact.key, FACT_UNRECORDED_PROCESS) == 0)
        return (uintptr_t)intern_text(&window->texts, event->fact.text) ^ event->fact.number << 40;
    bool is_one_of_several = strcmp(event->fact.key, FACT_UNSEEN_HEAP) == 0;
    return (uintptr_t)intern_text(&window->texts,
                                  is_one_of_several ? event->fact.text : event->fact.key);
}

static bool is_reading(const struct memgc_trace_fact *fact)
{
    return text_starts_with(fact->key, FACT_RESIDENT) || text_starts_with(fact->key, FACT_SHARE) ||
           strcmp(fact->key, FACT_CENSUS) == 0 || strcmp(fact->key, FACT_MAPPINGS_RESIDENT) == 0 ||
           strcmp(fact->key, FACT_MEMORY_FILES) == 0 || strcmp(fact->key, FACT_ASKED) == 0;
}

/* `previous` is the position of the reading that the event replaces, or 0. */
static int survey_reading(struct flight_window *window, uint64_t previous,
                          const struct memgc_trace_event *event)
{
    return previous ? raise_position(&window->stood_until, previous, event->time_us) : 0;
}

static int survey_fact(struct flight_window *window, uint64_t position,
                       const struct memgc_trace_event *event)
{
    uint64_t key = fact_key(window, event);
    uint64_t previous = is_reading(&event->fact) ? word_table_get(&window->last_facts, key) : 0;
    int error = survey_reading(window, previous, event);
    return error ? error : raise_position(&window->last_facts, key, position);
}

static int survey_death(struct flight_window *window, uint64_t position, uint64_t number)
{
    if (number >= window->block_count)
        return 0;
    struct surveyed_block *block = block_at(window, number);
    block->death = position;
    int error = count_live(window, block->thread, -1);
    return error ? error : raise_position(&window->needed_until, block->thread, position);
}

static int survey_mapping(struct flight_window *window, uint64_t position,
                          const struct memgc_trace_event *event)
{
    const struct window_mapping *mapping =
        window_mappings_survey(&window->mappings, position, event);
    if (event->kind == MEMGC_TRACE_MAPPING)
        return count_live(window, mapping->thread, 1);
    if (!mapping || mapping->end != position)
        return 0;
    int error = count_live(window, mapping->thread, -1);
    return error ? error : raise_position(&window->needed_until, mapping->thread, position);
}

static int survey(struct flight_window *window, uint64_t position,
                  const struct memgc_trace_event *event)
{
    window->event_count = position + 1;
    window->end_us = MAX(window->end_us, event->time_us);
    if (replaced_arrays_survey(&window->replaced, event) != 0)
        return -ENOMEM;
    switch (event->kind) {
    case MEMGC_TRACE_ALLOCATION:
        add_block(window, event->allocation.thread);
        return count_live(window, event->allocation.thread, 1);
    case MEMGC_TRACE_DEATH:
        return survey_death(window, position, event->block);
    case MEMGC_TRACE_MAPPING:
    case MEMGC_TRACE_MAPPING_CHANGE:
        return survey_mapping(window, position, event);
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
    case MEMGC_TRACE_PATHS_END:
    case MEMGC_TRACE_TALLY:
        window_snapshots_survey(&window->snapshots, position, event);
        return 0;
    case MEMGC_TRACE_USAGE: {
        uint64_t previous = window->last_usage;
        window->last_usage = position;
        return survey_reading(window, previous, event);
    }
    case MEMGC_TRACE_FACT:
        return survey_fact(window, position, event);
    default:
        return 0;
    }
}

struct flight_window *window_create(void)
{
    struct flight_window *window = must_alloc(1, sizeof *window);
    begin_pass(window);
    return window;
}

uint64_t window_kept_blocks(const struct flight_window *window)
{
    return window->kept_blocks;
}

uint64_t window_kept_mappings(const struct flight_window *window)
{
    return window_mappings_kept(&window->mappings);
}

bool window_renumber(const void *context, uint64_t *block)
{
    const struct flight_window *window = context;
    *block = *block < window->block_count ? block_at(window, *block)->new_number : DROPPED;
    return *block != DROPPED;
}

static bool keeps_allocation(struct flight_window *window,
                             struct memgc_trace_allocation *allocation)
{
    if (allocation->block == window->block_count) /* it has come since the survey */
        add_block(window, allocation->thread);
    if (allocation->block >= window->block_count)
        return false;
    struct surveyed_block *block = block_at(window, allocation->block);
    allocation->samples =
        block->death >= window->start ? geometric_take(&window->thinner, allocation->samples) : 0;
    block->new_number = allocation->samples > 0 ? window->kept_blocks++ : DROPPED;
    return allocation->samples > 0;
}

static bool is_needed(const struct flight_window *window, uint64_t thread)
{
    return word_table_get(&window->live_counts, thread) > 0 ||
           word_table_get(&window->needed_until, thread) >= window->start;
}

/* The parts are powers of two in length, so a later copy needs no reading that this one drops. */
static bool ends_part_of_run(const struct flight_window *window, uint64_t position,
                             uint64_t time_us)
{
    unsigned shift = 0;
    while (window->end_us >> shift >= READING_PARTS)
        shift++;
    return word_table_get(&window->stood_until, position) >> shift > time_us >> shift;
}

/* Says whether an event belongs in the copy, and makes it fit for that. Of what changes over time,
 * the latest state is kept however old it is. */
static bool keeps(struct flight_window *window, uint64_t position, struct memgc_trace_event *event)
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
                          is_needed(window, event->thread.id));
    case MEMGC_TRACE_MAPPING:
    case MEMGC_TRACE_MAPPING_CHANGE:
        return window_mappings_keep(&window->mappings, position, window->start, &window->thinner,
                                    event);
    case MEMGC_TRACE_USAGE:
        return recent || position == window->last_usage ||
               ends_part_of_run(window, position, event->time_us);
    case MEMGC_TRACE_FACT:
        if (strcmp(event->fact.key, FACT_OUTGROWN) == 0)
            return false;
        if (strcmp(event->fact.key, FACT_ALLOCATOR) != 0)
            return recent || ends_part_of_run(window, position, event->time_us) ||
                   position == word_table_get(&window->last_facts, fact_key(window, event));
        window->allocator = *event;
        window->allocator.fact.key = FACT_ALLOCATOR;
        window->allocator.fact.text = intern_text(&window->texts, event->fact.text);
        return false;
    case MEMGC_TRACE_PATHS_BEGIN:
    case MEMGC_TRACE_PATHS_END:
    case MEMGC_TRACE_TALLY:
        return window_snapshots_keep(&window->snapshots, position, recent, event);
    case MEMGC_TRACE_PATH:
        return window_snapshots_keep(&window->snapshots, position, recent, event) &&
               window_renumber(window, &event->path.block);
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
static int write_kept(struct flight_window *window, const struct memgc_trace_event *event)
{
    struct memgc_trace_event *fact = &window->allocator;
    if (event->kind == MEMGC_TRACE_ALLOCATION && fact->fact.text != window->named_allocator) {
        window->named_allocator = fact->fact.text;
        fact->time_us = event->time_us;
        int error = memgc_trace_write(window->writer, fact);
        if (error)
            return error;
    }
    return memgc_trace_write(window->writer, event);
}

static int copy(struct flight_window *window, uint64_t position,
                const struct memgc_trace_event *event)
{
    struct memgc_trace_event kept = *event;
    int error = keeps(window, position, &kept) ? write_kept(window, &kept) : 0;
    if (!error && position + 1 == window->start)
        error = replaced_arrays_write(&window->replaced, event->time_us, window->writer);
    if (!error && position + 1 == window->start)
        error = memgc_trace_write(
            window->writer,
            &(struct memgc_trace_event){.kind = MEMGC_TRACE_WINDOW, .time_us = event->time_us});
    return error;
}

void window_begin_copy(struct flight_window *window, const struct window_choice *choice,
                       struct memgc_trace_writer *writer)
{
    uint64_t complete_events = window->event_count - window->last_window - 1;
    window->start = window->event_count - (uint64_t)(complete_events * choice->recent_share);
    window->writer = writer;
    window->kept_blocks = 0;
    window_snapshots_begin_copy(&window->snapshots, window->end_offset);
    window->allocator.fact.text = window->named_allocator = NULL;
    geometric_start(&window->thinner, choice->sample_share, geometric_seed());
    begin_pass(window);
}

int window_advance(struct flight_window *window, int descriptor, uint64_t offset)
{
    window->descriptor = descriptor;
    window->end_offset = offset;
    const struct memgc_trace_event *event;
    int result;
    while ((result = memgc_trace_read(window->reader, &event)) > 0) {
        uint64_t position = window->position++;
        int error =
            window->writer ? copy(window, position, event) : survey(window, position, event);
        if (error)
            return error;
    }
    /* The trace has no end yet, so any other result says that the file has been tampered with. */
    return result == -EAGAIN ? 0 : result == -ENOMEM ? result : -EIO;
}

void window_destroy(struct flight_window *window)
{
    memgc_trace_reader_destroy(window->reader);
    window_snapshots_free(&window->snapshots);
    word_table_clear(&window->live_counts);
    word_table_clear(&window->last_names);
    word_table_clear(&window->needed_until);
    word_table_clear(&window->last_facts);
    word_table_clear(&window->stood_until);
    replaced_arrays_clear(&window->replaced);
    window_mappings_free(&window->mappings);
    interner_free(&window->texts);
    for (size_t i = 0; i < window->chunk_count; i++)
        free(window->chunks[i]);
    free(window->chunks);
    free(window);
}
