/* A snapshot with no recording. The searcher's findings become a trace that has no samples, so the
 * views read it as they read any other. */
#ifndef TOOLS_RECORDER_SNAPSHOT_TRACE_H
#define TOOLS_RECORDER_SNAPSHOT_TRACE_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct snapshot_source {
    pid_t pid;        /* 0 for a core */
    const char *core; /* its path */
    bool debuginfod;
    bool through_file; /* as in struct live_process */
};

/* Whether the path is of a regular file in the ELF format, which a core is and a trace is not. */
bool snapshot_source_is_elf(const char *path);

/* Shows its progress. Returns NULL, or a new string that says why no heap gave a snapshot; `out`
 * then has no whole trace. The caller checks `out` for errors. */
char *snapshot_trace_write(const struct snapshot_source *source, FILE *out);

#endif
