/* How the processes of the traces ended, and which processes have left no trace. */
#ifndef TOOLS_ANALYSIS_ENDINGS_H
#define TOOLS_ANALYSIS_ENDINGS_H

#include "tools/support/map.h"

/* From the most informative to the least. */
enum ending_kind {
    ENDING_SIGNAL,
    ENDING_FAILURE, /* it exited with a status other than 0 */
    ENDING_SUCCESS,
    ENDING_EXEC, /* the process went on as another program */
    ENDING_UNKNOWN,
    ENDING_KINDS,
};

struct ending {
    enum ending_kind kind;
    uint64_t number; /* the signal or the status */
    uint64_t pid;
    const char *executable;
};

/* Zeros stand for no traces. */
struct endings {
    struct ending *items; /* one for each trace, in the order of reading */
    size_t count, capacity;
    size_t counts[ENDING_KINDS];

    size_t attached_files;         /* that lack the blocks from before they began */
    uint64_t unrecorded_processes; /* at least */
    uint64_t removed_traces;       /* by --max-size */
    size_t empty_files;            /* set by whoever left them out */

    /* Any trace may repeat the counts of its run so far, so the highest of each run is kept. */
    struct map unrecorded_by_run, removed_by_run;
};

struct analysis;

/* Adds the file that has just been read. */
void endings_add_file(struct endings *endings, const struct analysis *analysis);
void endings_free(struct endings *endings);

#endif
