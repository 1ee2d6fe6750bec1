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

struct unrecorded_process {
    uint64_t pid;  /* 0 if it is not known */
    char *program; /* "" likewise */
    char *reason;  /* a whole message, which is among the summary's notes too */
};

/* Zeros stand for no traces. */
struct endings {
    struct ending *items; /* one for each trace, in the order of reading */
    size_t count, capacity;
    size_t counts[ENDING_KINDS];

    size_t attached_files;         /* that lack the blocks from before they began */
    bool had_paths;                /* the run was recorded with --paths */
    uint64_t unrecorded_processes; /* at least */
    uint64_t removed_traces;       /* by --max-size */
    size_t empty_files;            /* set by whoever left them out */
    /* Those of `unrecorded_processes` that the traces name. */
    struct unrecorded_process *unrecorded;
    size_t unrecorded_count, unrecorded_capacity;

    /* Any trace may repeat the counts of its run so far, so the highest of each run is kept. */
    struct map unrecorded_by_run, removed_by_run;
};

struct analysis;

/* The processes of the run that no figure covers. With any, "nothing found" cannot be said. */
static inline uint64_t endings_missing_processes(const struct endings *endings)
{
    return endings->unrecorded_processes + endings->empty_files + endings->removed_traces;
}

/* Whether the same run with --paths would give snapshots that this one lacks. */
static inline bool endings_would_gain_by_paths(const struct endings *endings)
{
    return !endings->had_paths && endings->counts[ENDING_SIGNAL] == 0;
}

/* The program that this process ran without being recorded, or NULL. */
const char *endings_unrecorded_program(const struct endings *endings, uint64_t pid);

/* Takes a FACT_UNRECORDED_PROCESS. */
void endings_add_unrecorded(struct endings *endings, uint64_t pid, const char *text);
/* Adds the file that has just been read. If the user has `picked` processes, the run's other losses
 * do not count. */
void endings_add_file(struct endings *endings, const struct analysis *analysis, bool picked);
void endings_free(struct endings *endings);

#endif
