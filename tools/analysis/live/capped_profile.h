/* An analysis's rows, made few enough for a reader that has limits.
 *
 * The largest stacks stay whole. A smaller one becomes "<merged>" calling its site, and when there
 * is no room for its site either, "<merged>" alone. No total changes.
 */
#ifndef TOOLS_ANALYSIS_LIVE_CAPPED_PROFILE_H
#define TOOLS_ANALYSIS_LIVE_CAPPED_PROFILE_H

#include "tools/analysis/analysis.h"
#include "tools/analysis/live/row_tags.h"

#define PROFILE_MERGED "<merged>"

/* 0 stands for no limit. */
struct profile_cap {
    size_t stacks;
    size_t bytes; /* at least PROFILE_LEAST_BYTES */
};

enum { PROFILE_LEAST_BYTES = 16 * 1024 };

/* The most bytes that a format takes to write each thing. */
struct profile_format {
    size_t (*frame_bytes)(const struct frame *frame); /* once */
    size_t (*call_bytes)(const struct frame *frame);  /* in each stack that has it */
    size_t (*row_bytes)(const struct row *row);       /* besides its stack */
    bool has_only_functions;                          /* and no files, lines or labels */
};

/* Set the members above the gap, and zero the rest. */
struct capped_profile {
    const struct profile_format *format;
    struct profile_cap cap;
    /* It will be added to for a long time, so it keeps room for large stacks that come late. What
     * has been added stays in its row, so that no row's figures ever fall. */
    bool is_lasting;

    /* Its rows have whole numbers of bytes and objects. Of the summary it has only the weights. */
    struct analysis sum;
    struct row_tags tags;
    size_t row_capacity;
    struct map rows_by_key;
    size_t bytes;
    struct weight unrounded[MEASURE_COUNT];
};

/* Adds or, if `sign` is -1, subtracts. `measures` has a bit for each. */
void capped_profile_add(struct capped_profile *profile, const struct analysis *source,
                        unsigned measures, int sign);
/* Adds all of a profile that is within this one's cap, as it stands. */
void capped_profile_copy(struct capped_profile *profile, const struct capped_profile *source);
void capped_profile_free(struct capped_profile *profile);

#endif
