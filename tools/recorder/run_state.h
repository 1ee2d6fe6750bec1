/* What the sessions of one run share: its number, its losses, and the bound on its ended traces.
 * Any thread may call these. */
#ifndef TOOLS_RECORDER_RUN_STATE_H
#define TOOLS_RECORDER_RUN_STATE_H

#include "encoder/encoder.h"
#include "tools/recorder/job.h"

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
};

/* Returns 0 or -errno. */
int run_start(struct run_state *run, const struct job *job);
/* Leaves the files. */
void run_clear(struct run_state *run);

/* Counts a process that will have no trace, and tells the user why: `error` is a -errno. */
void run_lose_process(struct run_state *run, int error, const char *consequence);

/* Under --max-size, makes room for a trace that is about to end, by removing the oldest that have
 * ended. A service may start a process every second for weeks. A permanent trace counts against the
 * limit, and is never removed. */
void run_make_room(struct run_state *run, const struct output_file *file, bool is_permanent);

/* What one trace has said of the run's losses. Zeros at first. */
struct run_losses {
    uint64_t unrecorded, removed;
};

/* Adds the counts that have changed. Every trace gets them, as any may be the last that is kept. */
void run_write_losses(const struct run_state *run, struct encoder *encoder,
                      struct run_losses *written);

#endif
