/* What the searcher writes on its standard output, and how its parent reads that. */
#ifndef TOOLS_PATHS_FINDINGS_H
#define TOOLS_PATHS_FINDINGS_H

#include <memgc/trace.h>
#include <stdio.h>

enum finding_kind {
    FINDING_BEGIN, /* of the snapshot of a heap */
    FINDING_END,
    FINDING_REFUSAL, /* of a heap, with a text */
    FINDING_PATH,    /* of a token, with a text */
    FINDING_UNREACHABLE,
    FINDING_TALLY,
    FINDING_PROCESS, /* the id of the one that was searched, with its program */
    FINDING_STAGE,   /* words for the work that begins. The process's memory has been copied */
};

struct search_finding {
    enum finding_kind kind;
    uint64_t subject; /* a token, a process, or the enum allocator of a heap */
    const char *text; /* may be NULL for findings_put() */
    struct memgc_trace_tally tally;
};

enum { FINDING_TEXT_BYTES = 1024 }; /* longer ones are cut */

/* What the strings of a finding that has been read point to. */
struct finding_texts {
    char text[FINDING_TEXT_BYTES], name[FINDING_TEXT_BYTES], remark[FINDING_TEXT_BYTES];
};

void findings_put(FILE *out, const struct search_finding *finding);
/* Returns false at the end. A path without a text has that of the last finding that had one. */
bool findings_get(FILE *in, struct search_finding *finding, struct finding_texts *texts);

#endif
