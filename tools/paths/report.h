/* Writes the searcher's findings. */
#ifndef TOOLS_PATHS_REPORT_H
#define TOOLS_PATHS_REPORT_H

#include "tools/paths/findings.h"
#include "tools/paths/samples.h"
#include "tools/paths/search.h"

struct report {
    enum searched_heap heap;
    struct samples *samples;
    struct modules *modules;
    const char *doubt; /* the path of blocks that were not reached, if they may be alive; or NULL */
    bool debuginfod;
};

/* The snapshot from a finished search. Writes nothing, and returns false, if the copy has died. */
bool report_snapshot(const struct report *report, struct search *search);
void report_empty(enum searched_heap heap);
void report_refusal(enum searched_heap heap, const char *reason);

#endif
