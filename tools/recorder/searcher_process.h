/* Starts a searcher, and explains its failures. */
#ifndef TOOLS_RECORDER_SEARCHER_PROCESS_H
#define TOOLS_RECORDER_SEARCHER_PROCESS_H

#include "tools/paths/findings.h"
#include "tools/paths/searcher.h"

#include <sys/types.h>

/* searcher.h says what these mean. */
struct search_request {
    pid_t pid;
    const char *core; /* NULL for a process */
    uint64_t directory, exit_gate;
    bool debuginfod, through_file;
};

/* It writes its findings to the descriptor. Returns its pid, or -1 with errno set. */
pid_t searcher_start(const struct search_request *request, int findings);

/* Each returns a new string; the second returns NULL if the wait status is that of success. */
char *searcher_explain_start(int error);
char *searcher_explain_end(int status);

/* For a finding whose subject is a heap. */
static inline enum allocator finding_allocator(const struct search_finding *finding)
{
    return finding->subject < ALLOCATOR_COUNT ? finding->subject : ALLOCATOR_UNKNOWN;
}

#endif
