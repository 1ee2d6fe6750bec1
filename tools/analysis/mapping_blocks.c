/* Lets an analysis take the program's mappings for its blocks, in the place of the heap's. All that
 * is built on blocks, from sites to suspects, then serves for mappings too.
 *
 * A mapping that loses part of its addresses loses that share of its samples.
 */
#include "base/hash.h"
#include "tools/analysis/state.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct known_mapping {
    uint64_t first_bytes, first_samples;
    uint32_t row;          /* that has been told of `resident_bytes` */
    double resident_bytes; /* an estimate that stands for unsampled mappings too */
};

static struct known_mapping *find(const struct analysis_state *state, uint64_t number)
{
    return (struct known_mapping *)(uintptr_t)word_table_get(&state->mappings, number);
}

static void add_mapping(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct memgc_trace_event block = *event;
    block.kind = MEMGC_TRACE_ALLOCATION;
    const struct memgc_trace_allocation *mapping = &event->mapping;
    if (find(state, mapping->block)) { /* no recorder uses a number twice */
        naming_skip_stack(state->naming, &block);
        return;
    }
    struct known_mapping *known = must_alloc(1, sizeof *known);
    known->first_bytes = mapping->words * (state->public.file.info.word_bits / 8);
    known->first_samples = mapping->samples;
    must(word_table_claim(&state->mappings, mapping->block));
    word_table_put(&state->mappings, mapping->block, (uintptr_t)known);
    analysis_take(state, &block);
}

static void set_resident(struct analysis_state *state, struct known_mapping *known, uint32_t row,
                         double bytes)
{
    if (row != NO_ROW)
        known->row = row;
    else
        bytes = 0;
    if (bytes != known->resident_bytes)
        NOTIFY(state, resident_changed, known->row, bytes - known->resident_bytes);
    known->resident_bytes = bytes;
}

/* Rounds up or down at random, and for each mapping always the same way, so that there is no bias.
 */
static uint64_t samples_left(const struct known_mapping *known, uint64_t number, uint64_t bytes)
{
    double lot = (double)(hash_bytes(&number, sizeof number) >> 44) * 0x1p-20;
    double share = (double)bytes / (double)MAX(known->first_bytes, 1);
    return (uint64_t)((double)known->first_samples * MIN(share, 1) + lot);
}

static void change_mapping(struct analysis_state *state, const struct memgc_trace_event *event)
{
    const struct memgc_trace_mapping_change *change = &event->mapping_change;
    struct known_mapping *known = find(state, change->mapping);
    if (!known)
        return;
    uint64_t samples = samples_left(known, change->mapping, change->bytes);
    if (samples == 0) {
        set_resident(state, known, NO_ROW, 0);
        word_table_take(&state->mappings, change->mapping);
        free(known);
        analysis_take(state, &(struct memgc_trace_event){.kind = MEMGC_TRACE_DEATH,
                                                         .time_us = event->time_us,
                                                         .block = change->mapping});
        return;
    }
    uint64_t words = change->bytes / (state->public.file.info.word_bits / 8);
    uint32_t row = accounts_shrink(state, change->mapping, words, samples, event->time_us);
    double share = (double)MIN(change->resident_bytes, change->bytes) / (double)change->bytes;
    set_resident(state, known, row, share * (double)samples * state->public.file.sample_bytes);
    analysis_take(state, event);
}

/* Whether the event is about the heap's blocks. */
static bool is_of_heap(const struct memgc_trace_event *event)
{
    switch (event->kind) {
    case MEMGC_TRACE_ALLOCATION:
    case MEMGC_TRACE_PROMOTION:
    case MEMGC_TRACE_DEATH:
    case MEMGC_TRACE_CPU_SAMPLE:
    case MEMGC_TRACE_PATHS_BEGIN:
    case MEMGC_TRACE_PATH:
    case MEMGC_TRACE_PATHS_END:
    case MEMGC_TRACE_TALLY:
        return true;
    case MEMGC_TRACE_FACT:
        return strcmp(event->fact.key, FACT_ALLOCATOR) == 0 ||
               strcmp(event->fact.key, FACT_OUTGROWN) == 0;
    default:
        return false;
    }
}

void mappings_add(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct file_summary *file = &state->public.file;
    if (event->kind == MEMGC_TRACE_INFO) {
        mappings_clear(state);
        /* The peak that a merged scan finds is that of the heaps, not of the mappings. */
        state->next_process.peak_is_given = false;
    } else {
        file->now_us = MAX(file->now_us, event->time_us);
    }
    if (event->kind == MEMGC_TRACE_MAPPING)
        add_mapping(state, event);
    else if (event->kind == MEMGC_TRACE_MAPPING_CHANGE)
        change_mapping(state, event);
    else if (!is_of_heap(event))
        analysis_take(state, event);
}

static bool free_known(struct word_entry *entry, void *context)
{
    (void)context;
    free((void *)(uintptr_t)entry->value);
    return true;
}

void mappings_clear(struct analysis_state *state)
{
    word_table_filter(&state->mappings, free_known, NULL);
    word_table_clear(&state->mappings);
}

/* A follower hears only of its leader's extra events, so it begins each file at the first. */
static void follow_event(void *context, const struct memgc_trace_event *event)
{
    struct analysis_state *state = context;
    const struct file_summary *file = &state->leader->file;
    if (!state->in_file) {
        state->next_process = *file->process;
        mappings_add(state, &(struct memgc_trace_event){MEMGC_TRACE_INFO, .info = file->info});
    }
    mappings_add(state, event);
}

static void follow_end(void *context)
{
    struct analysis_state *state = context;
    state->public.file.now_us = state->leader->file.now_us;
    analysis_end_file(&state->public);
}

struct analysis *analysis_of_mappings(struct analysis *leader)
{
    static const struct observer observer = {.extra_event = follow_event, .file_ended = follow_end};
    const struct filter *filter = ((struct analysis_state *)leader)->given_filter;
    struct analysis *follower = analysis_create(filter, ANALYSIS_BLOCKS);
    struct analysis_state *state = (struct analysis_state *)follower;
    state->leader = leader;
    state->takes_mappings = true;
    analysis_observe(leader, &observer, state);
    return follower;
}
