/* What the sessions of one run share: its number, its losses, and the bound on its ended traces.
 * Any thread may call these. */
#ifndef TOOLS_RECORDER_RUN_H
#define TOOLS_RECORDER_RUN_H

#include "encoder/encoder.h"
#include "tools/recorder/job.h"

#include <pthread.h>

/* The traces that have ended may together take this many times --max-size. */
enum { ARCHIVE_SIZES = 4 };

struct run {
    const struct job *job;
    uint64_t number;
    int finished; /* an eventfd, which a session writes to when it can be reaped */
    _Atomic uint64_t unrecorded, removed;

    pthread_mutex_t lock; /* of the rest */
    uint64_t archived_bytes;
    struct archived *oldest, *newest;
};

/* Returns 0 or -errno. */
int run_start(struct run *run, const struct job *job);
/* Leaves the files. */
void run_clear(struct run *run);

/* Counts a process that will have no trace, and tells the user why: `error` is a -errno. */
void run_lose_process(struct run *run, int error, const char *consequence);

/* Under --max-size, makes room for a trace that is about to end, by removing the oldest that have
 * ended. A service may start a process every second for weeks. One that is `lasting` takes its room
 * for good. */
void run_archive(struct run *run, const struct output_file *file, bool lasting);

/* What one trace has said of the run's losses. Zeros at first. */
struct run_losses {
    uint64_t unrecorded, removed;
};

/* Adds the counts that have changed. Every trace gets them, as any may be the last that is kept. */
void run_write_losses(const struct run *run, struct encoder *encoder, struct run_losses *written);

#endif
