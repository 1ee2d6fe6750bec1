/* Snapshots of one process's heaps from outside it, for `why --refresh` and `record --paths`.
 *
 * A searcher process does the work, and leaves its findings in a file in memory. They then go into
 * the trace in steps between messages. All of this belongs to whoever has the session's turn.
 */
#ifndef TOOLS_RECORDER_SNAPSHOTS_H
#define TOOLS_RECORDER_SNAPSHOTS_H

#include "tools/paths/findings.h"
#include "tools/paths/searcher.h"
#include "tools/recorder/flight/flight.h"
#include "tools/recorder/job.h"

#include <stdio.h>

struct snapshots {
    const struct job *job;
    struct recording *recording;
    struct flight *flight; /* may be NULL */

    pid_t searcher; /* 0 unless it is running */
    FILE *findings; /* NULL unless a search is under way, or is being written */
    bool is_last;   /* that search is the one at exit */
    bool has_last;
    int64_t request; /* the latest that a search has begun for */
    bool was_shown[ALLOCATOR_COUNT];
    bool is_open;        /* a snapshot has begun in the trace, and not ended */
    enum allocator heap; /* whose findings are being written */
    struct finding_texts texts;
};

/* Before the process is welcomed. */
void snapshots_start(struct snapshots *snapshots, const struct job *job,
                     struct recording *recording);

/* At the end of a turn: starts a search if one is wanted, and writes some findings if there are
 * any. `time_ns` is the trace's present. Returns whether more are ready. */
bool snapshots_advance(struct snapshots *snapshots, uint64_t time_ns, bool has_exited);
/* Before each message. Snapshots may not overlap, so if the message begins one of libmemgc's, this
 * writes the rest of the open one. */
void snapshots_before_message(struct snapshots *snapshots, const struct pool_header *message);

static inline bool snapshots_are_under_way(const struct snapshots *snapshots)
{
    return snapshots->findings;
}

/* Gives up a search. If the process has exited without the snapshot that was wanted, says so. */
void snapshots_stop(struct snapshots *snapshots, bool has_exited);

#endif
