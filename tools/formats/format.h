/* What the formats of memgc export have in common. */
#ifndef TOOLS_FORMATS_FORMAT_H
#define TOOLS_FORMATS_FORMAT_H

#include "tools/analysis/analysis.h"

#include <stdio.h>

struct export_job {
    struct analysis *analysis;
    enum measure by;
    bool filtered;
    FILE *out; /* the command checks it for errors */
    /* Runs the analysis over the traces. Returns false if there is nothing to write. */
    bool (*read)(struct export_job *job);
};

/* A format adds any observer that it needs, calls read(), and writes. */
void export_folded(struct export_job *job);
void export_html(struct export_job *job);
void export_perfetto(struct export_job *job);
void export_pprof(struct export_job *job);

/* Prints any bytes as a JSON string that is also safe inside an HTML script element. */
void export_quote(FILE *out, const char *text);

/* Rounds the next term of a sum, such that the rounded terms add up to the rounded sum. */
uint64_t export_round(double *sum, double term);

/* Returns a stream that writes gzip to `out`, or in a build without zlib the plain bytes. Closing
 * it ends the gzip data and leaves `out` open. Write errors stay in `out`, for ferror(). */
FILE *gzip_open(FILE *out);

#endif
