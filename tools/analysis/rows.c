/* Finds the row for an event: one for each stack, type, thread and set of labels. */
#include "tools/analysis/state.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

struct known_thread {
    struct sampled_thread thread; /* first, so that each pointer converts to the other */
    bool admitted;                /* by the filter, under its present name */
    uint64_t *held;               /* the numbers of the blocks that wait for its first name */
    size_t held_count, held_capacity;
    struct known_thread *next;
};

static struct known_thread *find_thread(struct analysis_state *state, uint64_t id)
{
    uint32_t number = map_get(&state->file_thread_index, id);
    if (number)
        return state->file_threads[number - 1];

    struct known_thread *known = must_alloc(1, sizeof *known);
    known->thread = (struct sampled_thread){
        .pid = state->public.file.info.pid, .id = id, .process = state->public.file.process};
    known->admitted = filter_admits_thread(state->filter, id, NULL);
    known->next = state->threads;
    state->threads = known;

    number = state->file_thread_index.table.count + 1;
    GROW(state->file_threads, state->file_thread_capacity, number);
    state->file_threads[number - 1] = known;
    map_set(&state->file_thread_index, id, number);
    return known;
}

const struct sampled_thread *analysis_thread(struct analysis *analysis, uint64_t id)
{
    return &find_thread((struct analysis_state *)analysis, id)->thread;
}

void rows_name_thread(struct analysis_state *state, const struct memgc_trace_thread *thread)
{
    struct known_thread *known = find_thread(state, thread->id);
    known->thread.name = intern_text(&state->texts, thread->name);
    known->admitted = filter_admits_thread(state->filter, thread->id, thread->name);
    for (size_t i = 0; known->admitted && i < known->held_count; i++)
        accounts_admit(state, known->held[i]);
    known->held_count = 0;
}

static bool may_be_named(const struct analysis_state *state, const struct sampled_thread *thread)
{
    return state->public.file.info.extended && thread->id != 0 && !thread->name;
}

bool rows_hold_for_name(struct analysis_state *state, uint32_t row, uint64_t number)
{
    struct known_thread *known = (struct known_thread *)state->public.rows[row].thread;
    if (known->admitted)
        return false;
    APPEND(known->held, known->held_count, known->held_capacity, number);
    return true;
}

static const struct known_thread *thread_of(struct analysis_state *state,
                                            const struct memgc_trace_event *event)
{
    bool has_domains = state->public.file.info.version >= 3;
    uint64_t id = has_domains                             ? event->domain
                  : event->kind == MEMGC_TRACE_ALLOCATION ? event->allocation.thread
                                                          : event->cpu_sample.thread;
    if (state->last_thread && state->last_thread->thread.id == id)
        return state->last_thread;

    const struct known_thread *known = state->last_thread = find_thread(state, id);
    if (has_domains && !known->thread.name) {
        char *name = must_format("domain %u", event->domain);
        rows_name_thread(state, &(struct memgc_trace_thread){event->domain, name});
        free(name);
    }
    return known;
}

static int compare_labels(const void *left, const void *right)
{
    return strcmp(((const struct memgc_trace_label *)left)->key,
                  ((const struct memgc_trace_label *)right)->key);
}

static const struct label_set *find_labels(struct analysis_state *state,
                                           const struct memgc_trace_label *labels, size_t count)
{
    static const struct label_set none;
    if (count == 0)
        return &none;

    union {
        struct label_set set;
        char room[sizeof none + MEMGC_TRACE_MAX_LABELS * sizeof *labels];
    } key = {.set.count = count};
    for (size_t i = 0; i < count; i++)
        key.set.labels[i] = (struct memgc_trace_label){intern_text(&state->texts, labels[i].key),
                                                       intern_text(&state->texts, labels[i].value)};
    SORT(key.set.labels, count, compare_labels);
    uint32_t number = intern(&state->label_sets, &key, sizeof none + count * sizeof *labels);
    return (const struct label_set *)interned_key(&state->label_sets, number);
}

/* The frames that tell rows apart, as in `struct row`. */
struct row_frames {
    stack_id stack;
    frame_id innermost;
    stack_id native;
};

static uint32_t find_or_add_row(struct analysis_state *state, struct row_frames frames,
                                const char *type, const struct sampled_thread *thread,
                                const struct label_set *labels)
{
    const uintptr_t origin[] = {(uintptr_t)type, (uintptr_t)thread, (uintptr_t)labels,
                                frames.innermost, frames.native};
    uint64_t key = (uint64_t)intern(&state->origins, origin, sizeof origin) << 32 | frames.stack;
    uint32_t number = map_get(&state->rows_by_key, key);
    if (number)
        return number - 1;

    struct analysis *analysis = &state->public;
    if (analysis->row_count == state->row_capacity) {
        /* Not GROW(), whose zeros would touch pages that may never be used. */
        state->row_capacity = 2 * state->row_capacity + 64;
        analysis->rows = must_realloc(analysis->rows, state->row_capacity, sizeof *analysis->rows);
    }
    analysis->rows[analysis->row_count++] = (struct row){.stack = frames.stack,
                                                         .innermost = frames.innermost,
                                                         .native = frames.native,
                                                         .type = type,
                                                         .thread = thread,
                                                         .labels = labels};
    map_set(&state->rows_by_key, key, analysis->row_count);
    return analysis->row_count - 1;
}

/* `block` is NULL for a CPU sample. A stack mostly has the row that it had last time. */
static uint32_t find_row(struct analysis_state *state, struct row_frames frames,
                         const struct sampled_thread *thread,
                         const struct memgc_trace_allocation *block)
{
    const char *type = block ? block->type : NULL;
    const struct label_set *labels =
        find_labels(state, block ? block->labels : NULL, block ? block->label_count : 0);
    uint32_t *recent = &state->recent_rows[frames.stack % RECENT_ROWS];
    if (*recent < state->public.row_count) {
        const struct row *row = &state->public.rows[*recent];
        if (row->stack == frames.stack && row->innermost == frames.innermost &&
            row->native == frames.native && row->thread == thread && row->labels == labels &&
            (type && row->type ? strcmp(type, row->type) == 0 : type == row->type))
            return *recent;
    }
    type = type ? intern_text(&state->texts, type) : NULL;
    return *recent = find_or_add_row(state, frames, type, thread, labels);
}

uint32_t rows_find(struct analysis_state *state, const struct memgc_trace_event *event)
{
    const struct memgc_trace_allocation *block =
        event->kind == MEMGC_TRACE_ALLOCATION ? &event->allocation : NULL;
    const struct known_thread *known = thread_of(state, event);
    unsigned word_bytes = state->public.file.info.word_bits / 8;
    if (state->filtering && (!(known->admitted || (block && may_be_named(state, &known->thread))) ||
                             !filter_admits_time(state->filter, event->time_us) ||
                             !(block ? filter_admits_block(state->filter, block, word_bytes)
                                     : !state->filter->block_option))) {
        naming_skip_stack(state->naming, event);
        return NO_ROW;
    }
    stack_id stack = state->public.latest_stack = naming_find_stack(state->naming, event);
    if (stack == STACK_ROOT)
        return NO_ROW;
    struct row_frames frames = {.stack = stack, .native = naming_find_native(state->naming, event)};
    if (state->depth == ANALYSIS_BLOCKS) {
        struct stacks *stacks = &state->public.stacks;
        frames.innermost = naming_find_innermost(state->naming, event, stack);
        frames.stack = stacks_push(stacks, STACK_ROOT, stacks->nodes[stack].frame);
    }
    return find_row(state, frames, &known->thread, block);
}

void rows_end_file(struct analysis_state *state)
{
    map_free(&state->file_thread_index);
    state->last_thread = NULL;
    naming_end_file(state->naming);
}

void rows_free(struct analysis_state *state)
{
    while (state->threads) {
        struct known_thread *next = state->threads->next;
        free(state->threads->held);
        free(state->threads);
        state->threads = next;
    }
    free(state->file_threads);
    free(state->public.rows);
    map_free(&state->file_thread_index);
    map_free(&state->rows_by_key);
    interner_free(&state->origins);
    interner_free(&state->label_sets);
    interner_free(&state->texts);
}
