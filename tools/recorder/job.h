/* What `memgc record` has been asked to do. It does it in three processes:
 *
 * - The supervisor is the one that the user started. It relays signals, and exits as the program
 *   does.
 * - The program is its child.
 * - The recorder is another child, in a session of its own. It writes the traces, and outlives a
 *   kill of the other two, or their exit if they leave a daemon behind.
 */
#ifndef TOOLS_RECORDER_JOB_H
#define TOOLS_RECORDER_JOB_H

#include "channel/adapter_switches.h"
#include "channel/handshake.h"
#include "encoder/output_file.h"

struct job {
    char **command;       /* NULL to attach to `program`, which is running */
    bool children;        /* attach to its descendants too */
    uint64_t duration_ns; /* 0 for as long as the program runs */
    const char *output;   /* as typed */
    const char *runs;     /* the folder of --output-dir, or NULL */
    const char *folder;   /* this run's, in that */
    double rate;
    uint64_t cpu_period_ns; /* 0 for none */
    uint64_t max_bytes;     /* 0 for no limit */
    bool debuginfod;
    bool paths;                 /* take a snapshot of each process as its trace ends */
    uint64_t paths_at_bytes;    /* and when its resident set first passes this, unless it is 0 */
    uint32_t disabled_adapters; /* see channel/adapter_switches.h */
    bool summarise;             /* say at the end where the traces are */

    struct output_file file; /* the first process's, open and locked */
    struct invitation invitation;
    pid_t supervisor;
    pid_t program;
    int joined_pids[2]; /* when attached, the pipe of attach_terms; else -1 */
};

#endif
