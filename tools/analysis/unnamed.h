/* How much of a report is named by no more than offsets, and in which modules. */
#ifndef TOOLS_ANALYSIS_UNNAMED_H
#define TOOLS_ANALYSIS_UNNAMED_H

#include "tools/analysis/analysis.h"

enum { UNNAMED_MAX_MODULES = 3 };

struct unnamed_module {
    const struct memgc_trace_module *module;
    double share; /* of the measure's total */
};

/* If most of the measure is at unnamed sites, gives the modules that hold the most of those, the
 * largest first. Returns how many there are. */
size_t unnamed_find(const struct analysis *analysis, enum measure measure,
                    struct unnamed_module largest[static UNNAMED_MAX_MODULES]);

#endif
