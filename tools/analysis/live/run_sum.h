/* Keeps one analysis equal to the sum of others that are still reading. */
#ifndef TOOLS_ANALYSIS_LIVE_RUN_SUM_H
#define TOOLS_ANALYSIS_LIVE_RUN_SUM_H

#include "tools/analysis/analysis.h"
#include "tools/analysis/live/row_tags.h"

/* Zeros are an empty one. Of the summary it keeps the weights, the pauses and the drops. */
struct run_sum {
    struct analysis sum;
    bool keeps_tags; /* rows are told apart by type, thread name and labels, as well as by stack */
    struct row_tags tags;
    size_t row_capacity;
    struct map rows_by_key;
    size_t folded_count; /* the stacks and rows that the last fold made, and no part had */
};

/* Which measures of a part are to be in the sum. */
enum run_sum_scope { SUM_NOTHING, SUM_ALL_BUT_LIVE, SUM_ALL };

/* What the sum has had from one analysis. Start with zeros. */
struct run_sum_part {
    frame_id *frames; /* from the analysis's to the sum's, as are the stacks */
    size_t frame_count, frame_capacity;
    stack_id *stacks;
    size_t stack_count, stack_capacity;
    struct run_sum_row *rows;
    size_t row_count, row_capacity;
    struct summary summary;
    uint64_t events; /* as of the last update, as is the scope */
    enum run_sum_scope scope;
};

/* Adds what has changed since the last call. */
void run_sum_update(struct run_sum *totals, struct run_sum_part *part,
                    const struct analysis *analysis, enum run_sum_scope scope);
/* Carries a part over to a new analysis, which has so far read only what the sum has had. */
void run_sum_restart(struct run_sum *totals, struct run_sum_part *part,
                     const struct analysis *analysis);
/* Takes a part's live blocks out of the sum, leaves the rest in, and empties the part. */
void run_sum_retire(struct run_sum *totals, struct run_sum_part *part);
/* Empties the rows of all but what is live, so that they go on to show what is new. The summary
 * keeps its totals. */
void run_sum_drain(struct run_sum *totals);
/* Gives a part to another sum, which gets only its live rows and nothing in its summary. */
void run_sum_move(struct run_sum *to, struct run_sum_part *part, const struct analysis *analysis);
void run_sum_free(struct run_sum *totals);

/* A fold cuts the stacks that no part has any more to their innermost frames, and merges their
 * rows. Every site keeps its figures, and every frame its id. Begin it, keep each part, and end it.
 */
struct run_sum_fold {
    struct run_sum old, *totals;
    uint32_t *new_rows;
};

void run_sum_fold_begin(struct run_sum_fold *fold, struct run_sum *totals);
void run_sum_fold_keep(struct run_sum_fold *fold, struct run_sum_part *part,
                       const struct analysis *analysis);
/* Returns the new row for each old one. The caller frees that. */
uint32_t *run_sum_fold_end(struct run_sum_fold *fold);

#endif
