/* What the sessions of one run share: its number, its losses, and the bound on its ended traces.
 * Any thread may call these. */
#ifndef TOOLS_RECORDER_RUN_STATE_H
#define TOOLS_RECORDER_RUN_STATE_H

#include "encoder/encoder.h"
#include "tools/recorder/job.h"
#include "tools/support/map.h"

#include <pthread.h>

/* The traces that have ended may together take this many times --max-size. */
enum { ENDED_TRACES_FACTOR = 4 };

struct run_state {
    const struct job *job;
    uint64_t number;
    int finished; /* an eventfd, which a session writes to when it can be reaped */
    _Atomic uint64_t unrecorded, removed;

    pthread_mutex_t lock; /* of the rest */
    uint64_t ended_bytes;
    struct ended_trace *oldest, *newest;
    struct map unrecorded_pids;
    struct interner unrecorded_reasons;
    struct unrecorded_name *names; /* the first `names_written` are in a trace */
    size_t name_count, name_capacity, names_written;
};

/* Returns 0 or -errno. */
int run_start(struct run_state *run, const struct job *job);
/* Leaves the files. */
void run_clear(struct run_state *run);

/* Counts a process that will have no trace, and keeps its name for one that has. The `pid` is 0 and
 * the `program` "" if they are not known. `reason` is a whole message, which is also shown. */
void run_miss_process(struct run_state *run, pid_t pid, const char *program, const char *reason);
/* The same where the reason is a -errno. */
void run_lose_process(struct run_state *run, pid_t pid, const char *program, int error);

/* Under --max-size, makes room for a trace that is about to end, by removing the oldest that have
 * ended. A service may start a process every second for weeks. A permanent trace counts against the
 * limit, and is never removed. */
void run_make_room(struct run_state *run, const struct output_file *file, bool is_permanent);

/* What one trace has said of the run's losses. Zeros at first. */
struct run_losses {
    uint64_t unrecorded, removed;
};

/* Adds the counts that have changed. Every trace gets them, as any may be the last that is kept.
 * The name of an unrecorded process goes to the first trace that asks. */
void run_write_losses(struct run_state *run, struct encoder *encoder, struct run_losses *written);

#endif
