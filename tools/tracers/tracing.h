/* What `memgc bpftrace` and `memgc stap` share: keeping a tracer on a program.
 *
 * The scripts name no file, so that they serve static, shared and preloaded runtimes alike and
 * touch no other process. A tracer therefore always gets a process that has its files mapped. A
 * command is started here and held for it, and the tracer starts again if other probes arrive.
 */
#ifndef TOOLS_TRACERS_TRACING_H
#define TOOLS_TRACERS_TRACING_H

#include "tools/tracers/tracer.h"

struct tracing {
    struct tracer tracer; /* the caller sets it up, and the next three */
    pid_t pid;
    char **command; /* NULL with --pid */
    const char *output_path;
    struct probe_files files;
    size_t traced_count; /* the files that had probes when the tracer started; 0 if none runs */
    int status;
};

/* Reads `files` before anything runs, and says whether memgc must bring its library. */
bool tracing_needs_library(struct tracing *tracing);

/* Returns the exit status. */
int tracing_run(struct tracing *tracing);
void tracing_free(struct tracing *tracing);

/* The plain stap command that would do the same, quoted for a shell, as a new string. */
char *stap_plain_command(struct tracing *tracing);

#endif
