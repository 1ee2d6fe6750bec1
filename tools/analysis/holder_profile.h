/* Holders as stacks, for the formats that know only those: each step of a path is a frame. */
#ifndef TOOLS_ANALYSIS_HOLDER_PROFILE_H
#define TOOLS_ANALYSIS_HOLDER_PROFILE_H

#include "tools/analysis/heap_contents.h"

/* Fills in only the stacks, the rows and the summary's weights. Each holder's row has, as
 * MEASURE_LIVE, what none of its children retains. What no root reaches has stacks too, so the rows
 * add up to the heap. The contents must be ranked. */
void holder_profile_make(struct analysis *profile, const struct heap_contents *contents);
void holder_profile_free(struct analysis *profile);

#endif
