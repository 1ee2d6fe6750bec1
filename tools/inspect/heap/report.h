/* Writes the searcher's findings. */
#ifndef TOOLS_INSPECT_HEAP_REPORT_H
#define TOOLS_INSPECT_HEAP_REPORT_H

#include "tools/inspect/heap/findings.h"
#include "tools/inspect/heap/samples.h"
#include "tools/inspect/heap/search.h"

struct report {
    enum searched_heap heap;
    struct samples *samples;
    const char *doubt; /* the path of blocks that were not reached, if they may be alive; or NULL */
    bool debuginfod;
};

/* The snapshot from a finished search. Writes nothing, and returns false, if the copy has died. */
bool report_snapshot(const struct report *report, struct search *search);
void report_empty(enum searched_heap heap);
void report_refusal(enum searched_heap heap, const char *reason);

#endif
