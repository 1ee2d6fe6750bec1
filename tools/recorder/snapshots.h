/* Snapshots of one process's heaps from outside it, for `why --refresh`, `record --paths` and
 * `record --paths-at`.
 *
 * A searcher process does the work, and leaves its findings in a file in memory. They then go into
 * the trace in steps between messages. All of this belongs to whoever has the session's turn.
 */
#ifndef TOOLS_RECORDER_SNAPSHOTS_H
#define TOOLS_RECORDER_SNAPSHOTS_H

#include "tools/recorder/flight/flight.h"
#include "tools/recorder/job.h"
#include "tools/recorder/searcher_process.h"

#include <stdio.h>

struct snapshots {
    const struct job *job;
    struct recording *recording;
    struct flight *flight; /* may be NULL */

    pid_t searcher;           /* 0 unless it is running */
    FILE *findings;           /* NULL unless a search is under way, or is being written */
    bool is_last;             /* that search is the one of --paths */
    bool is_at_exit;          /* and the process is waiting for it */
    bool has_copy;            /* the searcher was seen to have the process's memory */
    bool has_last, has_sized; /* the searches of --paths and --paths-at have begun */
    int64_t request;          /* the latest that a search has begun for */
    bool was_shown[ALLOCATOR_COUNT];
    bool is_open;        /* a snapshot has begun in the trace, and not ended */
    enum allocator heap; /* whose findings are being written */
    struct finding_texts texts;
};

/* Before the process is welcomed. */
void snapshots_start(struct snapshots *snapshots, const struct job *job,
                     struct recording *recording);

enum snapshots_phase {
    SNAPSHOTS_RUNNING,
    SNAPSHOTS_STOPPING, /* the recording ends, and the process goes on */
    SNAPSHOTS_EXITED,
};

/* At the end of a turn: starts a search if one is wanted, and writes some findings if there are
 * any. `time_ns` is the trace's present. Returns whether more are ready. */
bool snapshots_advance(struct snapshots *snapshots, uint64_t time_ns, enum snapshots_phase phase);
/* Before each message. Snapshots may not overlap, so if the message begins one of libmemgc's, this
 * writes the rest of the open one. */
void snapshots_before_message(struct snapshots *snapshots, const struct pool_header *message);

/* Whether the trace must stay open for a snapshot. */
bool snapshots_are_owed(const struct snapshots *snapshots, enum snapshots_phase phase);

/* Gives up a search. If the process has exited without the snapshot that was wanted, says so. */
void snapshots_stop(struct snapshots *snapshots, bool has_exited);

#endif
