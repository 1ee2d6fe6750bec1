/* What the formats of memgc export have in common. */
#ifndef TOOLS_FORMATS_FORMAT_H
#define TOOLS_FORMATS_FORMAT_H

#include "tools/analysis/live/capped_profile.h"

#include <stdio.h>

enum page_part {
    PAGE_FILE,   /* the page, to be kept */
    PAGE_SERVED, /* the page, which then keeps asking for the relative URL "data" */
    PAGE_DATA,   /* the answer to that: JSON */
};

/* An option that went into the filter, as it was typed. */
struct export_option {
    const char *name;
    const char *value; /* NULL for a flag */
};

struct export_job {
    struct analysis *analysis;
    enum measure by;
    struct profile_cap cap; /* for pprof and folded stacks */
    /* For the page, which names its filter and gives commands that repeat what it shows. */
    enum page_part page;
    const struct filter *filter; /* may be NULL */
    struct export_option *options;
    size_t option_count;
    char *const *paths;
    int path_count;

    FILE *out; /* the command checks it for errors */
    /* Runs the analysis over the traces. Returns false if there is nothing to write. */
    bool (*read)(struct export_job *job);
};

/* A format adds any observer that it needs, calls read(), and writes. */
void export_folded(struct export_job *job);
void export_html(struct export_job *job);
void export_perfetto(struct export_job *job);
void export_pprof(struct export_job *job);

/* The job's analysis or, if it has a cap, the sum of `capped`, which has only its format set. */
const struct analysis *export_within_cap(const struct export_job *job,
                                         struct capped_profile *capped, unsigned measures);

/* Prints any bytes as a JSON string that is also safe inside an HTML script element. */
void export_quote(FILE *out, const char *text);

/* Prints a comma before every item of a list but the first. */
void export_begin_item(FILE *out, size_t index);
/* JSON has no infinity, which a trace with an absurd rate can lead to. */
double export_finite(double value);

/* Rounds the next term of a sum, such that the rounded terms add up to the rounded sum. */
uint64_t export_round(double *sum, double term);

/* Returns a stream that writes gzip to `out`, or in a build without zlib the plain bytes. Closing
 * it ends the gzip data and leaves `out` open. Write errors stay in `out`, for ferror(). */
FILE *gzip_open(FILE *out);

#endif
