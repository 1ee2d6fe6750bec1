/* What the files that make up the analysis share, and views do not see. */
#ifndef TOOLS_ANALYSIS_STATE_H
#define TOOLS_ANALYSIS_STATE_H

#include "tools/analysis/analysis.h"

enum { MAX_OBSERVERS = 8 };

#define NO_ROW UINT32_MAX

/* A block that has not died. One that the filter rejects is kept too, for the file's own figures.
 */
struct live_block {
    struct block block;  /* its row is NO_ROW if it is rejected, or has ended */
    uint64_t born_after; /* the file's peak_serial before it was born */
    enum {
        SLOT_FREE,
        SLOT_LIVE,
        SLOT_AWAITED, /* another domain has told its fate, and its allocation is yet to come */
    } use;
    uint32_t next_free;
};

struct live_blocks {
    struct live_block *slots; /* slot 0 is unused */
    size_t count;
    size_t capacity;
    uint32_t first_free;
    struct map by_number;
};

/* The ended blocks of a row that were live at the peak with this serial. */
struct peak_share {
    uint64_t serial;
    struct weight weight;
};

struct span {
    uint64_t start_us;
    uint64_t end_us;
};

struct analysis_state {
    struct analysis public; /* first, so that each pointer converts to the other */
    const struct filter *filter;
    struct filter *no_filter;
    bool filtering;
    struct naming *naming;
    struct {
        const struct observer *calls;
        void *context;
    } observers[MAX_OBSERVERS];
    size_t observer_count;

    /* rows.c */
    size_t row_capacity;
    struct map rows_by_key;
    struct interner origins;
    struct interner label_sets;
    struct interner texts;
    struct known_thread *threads; /* of all files, newest first */
    struct known_thread **file_threads;
    size_t file_thread_capacity;
    struct map file_thread_index;
    struct last_origin {
        const char *type;
        const struct thread *thread;
        const struct label_set *labels;
        uint32_t number;
    } last_origin;

    /* blocks.c */
    struct live_blocks live;
    struct peak_share *peak_shares; /* by row */
    size_t peak_share_capacity;
    double sample_bytes;
    uint64_t live_samples;
    uint64_t peak_samples;

    /* analysis.c */
    bool in_file;
    uint64_t paused_until_ns;
    struct span *spans; /* of the files, in order of their starts */
    size_t span_capacity;
    struct interner notes;
    size_t note_capacity;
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
/* Adds to a row and to the totals, or takes from them. */
void rows_credit(struct analysis_state *state, uint32_t row, enum measure measure,
                 const struct weight *weight);
void rows_debit(struct analysis_state *state, uint32_t row, enum measure measure,
                const struct weight *weight);
void rows_name_thread(struct analysis_state *state, const struct memgc_trace_thread *thread);
void rows_end_file(struct analysis_state *state);
void rows_free(struct analysis_state *state);

void blocks_allocate(struct analysis_state *state, const struct memgc_trace_event *event);
void blocks_promote(struct analysis_state *state, uint64_t number);
void blocks_release(struct analysis_state *state, const struct memgc_trace_event *event);
void blocks_follow_path(struct analysis_state *state, const struct memgc_trace_event *event);
void blocks_start_window(struct analysis_state *state);
void blocks_end_file(struct analysis_state *state);
void blocks_free(struct analysis_state *state);

#endif
