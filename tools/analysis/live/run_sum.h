/* Keeps one analysis equal to the sum of others that are still reading. */
#ifndef TOOLS_ANALYSIS_LIVE_RUN_SUM_H
#define TOOLS_ANALYSIS_LIVE_RUN_SUM_H

#include "tools/analysis/analysis.h"

/* Zeros are an empty one. Of the summary it keeps the weights, the pauses and the drops. */
struct tally {
    struct analysis sum;
    size_t row_capacity;
    struct map rows_by_stack;
};

/* Which measures of a part are to be in the sum. */
enum tally_scope { TALLY_NOTHING, TALLY_ALL_BUT_LIVE, TALLY_ALL };

/* What the sum has had from one analysis. Start with zeros. */
struct tally_part {
    frame_id *frames; /* from the analysis's to the sum's, as are the stacks */
    size_t frame_count, frame_capacity;
    stack_id *stacks;
    size_t stack_count, stack_capacity;
    struct tally_row *rows;
    size_t row_count, row_capacity;
    struct summary summary;
    uint64_t events; /* as of the last update, as is the scope */
    enum tally_scope scope;
};

/* Adds what has changed since the last call. */
void tally_update(struct tally *tally, struct tally_part *part, const struct analysis *analysis,
                  enum tally_scope scope);
/* Carries a part over to a new analysis, which has so far read only what the sum has had. */
void tally_restart(struct tally *tally, struct tally_part *part, const struct analysis *analysis);
/* Takes a part's live blocks out of the sum, leaves the rest in, and empties the part. */
void tally_retire(struct tally *tally, struct tally_part *part);
/* Empties the rows of all but what is live, so that they go on to show what is new. The summary
 * keeps its totals. */
void tally_drain(struct tally *tally);
/* Gives a part to another tally, which gets only its live rows and nothing in its summary. */
void tally_move(struct tally *to, struct tally_part *part, const struct analysis *analysis);
void tally_free(struct tally *tally);

#endif
