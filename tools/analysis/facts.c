/* The latest of each named fact in the file that is being read. */
#include "trace/facts.h"
#include "tools/analysis/state.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

/* Traces of 0.2.0 and before give only the allocator's name. */
static enum block_death death_of(uint64_t number, const char *allocator)
{
    bool is_known = number > DEATH_UNSTATED && number <= DEATH_GENERATIONAL;
    return is_known ? (enum block_death)number
                    : allocator_traits(allocator_named(allocator))->death;
}

static void add_unseen_heap(struct analysis_state *state, const char *text)
{
    struct summary *summary = &state->public.summary;
    const char *name = intern_text(&state->texts, text);
    for (size_t i = 0; i < summary->unseen_heap_count; i++)
        if (summary->unseen_heaps[i] == name)
            return;
    APPEND(summary->unseen_heaps, summary->unseen_heap_count, state->unseen_heap_capacity, name);
}

void facts_add(struct analysis_state *state, const struct memgc_trace_event *event)
{
    uint32_t key = intern(&state->fact_keys, event->fact.key, strlen(event->fact.key));
    GROW(state->facts, state->fact_capacity, key + 1);
    free(state->facts[key].text);
    state->facts[key] =
        (struct fact){event->time_us, event->fact.number, must(strdup(event->fact.text))};
    if (strcmp(event->fact.key, FACT_INTERPRETER) == 0)
        naming_expect_interpreter(state->naming, event->fact.number, event->fact.text);
    if (strcmp(event->fact.key, FACT_PACKAGES) == 0)
        naming_expect_packages(state->naming, event->fact.text);
    if (strcmp(event->fact.key, FACT_UNRECORDED_PROCESS) == 0 &&
        filter_admits_process(state->given_filter, event->fact.number))
        endings_add_unrecorded(&state->public.summary.endings, event->fact.number,
                               event->fact.text);
    if (strcmp(event->fact.key, FACT_UNSEEN_HEAP) == 0)
        add_unseen_heap(state, event->fact.text);
    if (strcmp(event->fact.key, FACT_PATHS_PENDING) == 0)
        accounts_expect_paths(state, event->fact.number);
    if (strcmp(event->fact.key, FACT_ALLOCATOR) == 0)
        state->death = death_of(event->fact.number, event->fact.text);
}

const struct fact *analysis_fact(const struct analysis *analysis, const char *key)
{
    const struct analysis_state *state = (const struct analysis_state *)analysis;
    for (uint32_t i = 0; i < state->fact_keys.count; i++)
        if (strcmp(interned_key(&state->fact_keys, i), key) == 0)
            return &state->facts[i];
    return NULL;
}

bool analysis_has_exited(const struct analysis *analysis)
{
    return analysis_fact(analysis, FACT_EXIT) || analysis_fact(analysis, FACT_SIGNAL) ||
           analysis_fact(analysis, FACT_ENDED);
}

void facts_clear(struct analysis_state *state)
{
    for (size_t i = 0; i < state->fact_keys.count; i++)
        free(state->facts[i].text);
    free(state->facts);
    state->facts = NULL;
    state->fact_capacity = 0;
    state->death = DEATH_UNSTATED;
    interner_free(&state->fact_keys);
}
