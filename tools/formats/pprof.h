/* Writes pprof's format. */
#ifndef TOOLS_FORMATS_PPROF_H
#define TOOLS_FORMATS_PPROF_H

#include "tools/analysis/live/capped_profile.h"

#include <stdio.h>

struct pprof_header {
    enum measure by;
    const char *program;
    uint64_t time_us;     /* since the epoch */
    uint64_t duration_us; /* 0 for a profile of one instant */
    struct memgc_trace_drops drops;
};

extern const struct profile_format pprof_format;

void pprof_write(FILE *out, const struct analysis *analysis, const struct pprof_header *header);

#endif
