/* An analysis's rows, made few enough for a reader that has limits.
 *
 * The largest stacks stay whole. A smaller one becomes "<merged>" calling its site, and when there
 * is no room for its site either, "<merged>" alone. No total changes.
 */
#ifndef TOOLS_ANALYSIS_LIVE_CAPPED_PROFILE_H
#define TOOLS_ANALYSIS_LIVE_CAPPED_PROFILE_H

#include "tools/analysis/analysis.h"

#define DIGEST_MERGED "<merged>"

/* 0 stands for no limit. */
struct digest_cap {
    size_t stacks;
    size_t bytes; /* at least DIGEST_LEAST_BYTES */
};

enum { DIGEST_LEAST_BYTES = 16 * 1024 };

/* The most bytes that a format takes to write each thing. */
struct digest_format {
    size_t (*frame_bytes)(const struct frame *frame); /* once */
    size_t (*call_bytes)(const struct frame *frame);  /* in each stack that has it */
    size_t (*row_bytes)(const struct row *row);       /* besides its stack */
    bool has_only_functions;                          /* and no files, lines or labels */
};

/* Set the members above the gap, and zero the rest. */
struct digest {
    const struct digest_format *format;
    struct digest_cap cap;
    /* It will be added to for a long time, so it keeps room for large stacks that come late. What
     * has been added stays in its row, so that no row's figures ever fall. */
    bool is_lasting;

    /* Its rows have whole numbers of bytes and objects. Of the summary it has only the weights.
     * Types, threads and labels are those of the source, and last only as long. */
    struct analysis sum;
    size_t row_capacity;
    struct map rows_by_key;
    size_t bytes;
    struct weight unrounded[MEASURE_COUNT];
};

/* Adds or, if `sign` is -1, subtracts. `measures` has a bit for each. */
void digest_add(struct digest *digest, const struct analysis *source, unsigned measures, int sign);
/* Adds all of a digest that is within this one's cap, as it stands. */
void digest_copy(struct digest *digest, const struct digest *source);
void digest_free(struct digest *digest);

#endif
