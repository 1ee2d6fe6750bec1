/* What the files that make up the analysis share, and views do not see. */
#ifndef TOOLS_ANALYSIS_STATE_H
#define TOOLS_ANALYSIS_STATE_H

#include "tools/analysis/live_blocks.h"
#include "tools/analysis/locator.h"
#include "trace/allocators.h"

enum { MAX_OBSERVERS = 12, RECENT_ROWS = 4096 };

#define NO_ROW UINT32_MAX

struct time_span {
    uint64_t start_us;
    uint64_t end_us;
};

struct analysis_state {
    struct analysis public;      /* first, so that each pointer converts to the other */
    const struct filter *filter; /* the present file's: `file_filter`, or else as it was given */
    const struct filter *given_filter;
    struct filter file_filter;
    struct filter *no_filter;
    bool filtering;
    enum analysis_depth depth;
    struct naming *naming;
    struct {
        const struct observer *calls;
        void *context;
    } observers[MAX_OBSERVERS];
    size_t observer_count;
    bool events_observed; /* saves a search of the observers for each event */

    /* rows.c */
    size_t row_capacity;
    struct map rows_by_key;
    struct interner origins; /* numbers all of a row's key but its stack */
    struct interner label_sets;
    struct interner texts;
    struct known_thread *threads; /* of all files, newest first */
    struct known_thread **file_threads;
    size_t file_thread_capacity;
    struct map file_thread_index;
    struct known_thread *last_thread;
    uint32_t recent_rows[RECENT_ROWS]; /* the row that each stack last had: a cache */

    /* block_accounts.c */
    struct live_blocks live;
    struct live_blocks searched; /* those that have died, and that a snapshot may yet name */
    uint64_t searched_below;     /* the number of FACT_PATHS_PENDING */
    struct peak peak;
    struct peak_scale peak_scale;
    struct peak_share (*peak_shares)[PEAK_HALVES]; /* of the ended blocks, by row */
    size_t peak_share_capacity;
    uint64_t live_samples;
    uint64_t births; /* in all files */

    /* analysis.c */
    bool in_file;
    bool in_loss_snapshot;       /* by snapshot_finds_losses() */
    struct process next_process; /* what is known of the file that is about to begin */
    struct process **processes;  /* by file */
    size_t process_capacity;
    struct weight live_before_file;
    uint64_t paused_until_ns;
    struct time_span *spans; /* of the files, in order of their starts */
    size_t span_capacity;
    struct interner notes;
    size_t note_capacity;

    /* mapping_blocks.c */
    bool takes_mappings;           /* for its blocks, and passes over the heap's */
    const struct analysis *leader; /* NULL, or the analysis whose events it gets */
    struct word_table mappings;    /* from a number to a struct known_mapping */

    /* facts.c */
    struct interner fact_keys;
    struct fact *facts; /* by key */
    size_t fact_capacity;
    size_t unseen_heap_capacity;
    enum block_death death; /* of the blocks that are allocated from here on */
};

/* Calls `member` of each observer that has it. */
#define NOTIFY(state, member, ...)                                                       \
    do {                                                                                 \
        for (size_t each = 0; each < (state)->observer_count; each++)                    \
            if ((state)->observers[each].calls->member)                                  \
                (state)->observers[each].calls->member((state)->observers[each].context, \
                                                       ##__VA_ARGS__);                   \
    } while (0)

/* The row of an allocation or a CPU sample, or NO_ROW if the filter rejects it. It must see all. */
uint32_t rows_find(struct analysis_state *state, const struct memgc_trace_event *event);
/* A trace may name a thread only after its first blocks, and until then --thread cannot judge them.
 * Returns true for such a block, which is later given to accounts_admit() if the name passes. */
bool rows_hold_for_name(struct analysis_state *state, uint32_t row, uint64_t number);
void rows_name_thread(struct analysis_state *state, const struct memgc_trace_thread *thread);
void rows_end_file(struct analysis_state *state);
void rows_free(struct analysis_state *state);

static inline void rows_credit(struct analysis_state *state, uint32_t row, enum measure measure,
                               const struct weight *weight)
{
    weight_add(&state->public.rows[row].weights[measure], weight);
    weight_add(&state->public.summary.weights[measure], weight);
}

static inline void rows_debit(struct analysis_state *state, uint32_t row, enum measure measure,
                              const struct weight *weight)
{
    weight_subtract(&state->public.rows[row].weights[measure], weight);
    weight_subtract(&state->public.summary.weights[measure], weight);
}

/* analysis_add() passes each event to one of these two. The second feeds the first. */
void analysis_take(struct analysis_state *state, const struct memgc_trace_event *event);
void mappings_add(struct analysis_state *state, const struct memgc_trace_event *event);
void mappings_clear(struct analysis_state *state);

void facts_add(struct analysis_state *state, const struct memgc_trace_event *event);
void facts_clear(struct analysis_state *state);

void accounts_allocate(struct analysis_state *state, const struct memgc_trace_event *event);
void accounts_expect_paths(struct analysis_state *state, uint64_t below);
void accounts_admit(struct analysis_state *state, uint64_t number);
void accounts_promote(struct analysis_state *state, uint64_t number);
void accounts_release(struct analysis_state *state, const struct memgc_trace_event *event);
/* Ends as much of a block as leaves it these words and samples. Returns the row that it counts in,
 * or NO_ROW. */
uint32_t accounts_shrink(struct analysis_state *state, uint64_t number, uint64_t words,
                         uint64_t samples, uint64_t time_us);
void accounts_follow_path(struct analysis_state *state, const struct memgc_trace_event *event);
/* After each event of a process whose `peak_is_given`. */
void accounts_follow_given_peak(struct analysis_state *state);
void accounts_start_window(struct analysis_state *state);
void accounts_end_file(struct analysis_state *state);
void accounts_free(struct analysis_state *state);

struct naming *naming_create(struct stacks *stacks, const struct filter *filter,
                             enum analysis_depth depth, struct locator *locator);
void naming_destroy(struct naming *naming);
void naming_begin_file(struct naming *naming, const char *program);
/* For FACT_PACKAGES. */
void naming_expect_packages(struct naming *naming, const char *prefix);
/* The rest of the present file may have frames that this interpreter ran. */
void naming_expect_interpreter(struct naming *naming, uint64_t number, const char *name);
/* Forgets the last file's locations. */
void naming_end_file(struct naming *naming);

/* One of these two must see every allocation and every CPU sample, since each stack is given by
 * how it differs from the last. The first returns STACK_ROOT if the filter rejects the stack. */
stack_id naming_find_stack(struct naming *naming, const struct memgc_trace_event *event);
void naming_skip_stack(struct naming *naming, const struct memgc_trace_event *event);
/* The site by the innermost rule, of an event whose whole stack has just been found. */
frame_id naming_find_innermost(const struct naming *naming, const struct memgc_trace_event *event,
                               stack_id found);
/* Likewise, a row's `native`: the last few frames below the innermost interpreted one, without the
 * interpreter's own. */
stack_id naming_find_native(struct naming *naming, const struct memgc_trace_event *event);

#endif
