/* The recording of one image of one process, by a thread of its own. So a process that is busy, or
 * whose trace is being compacted, holds up no other. */
#ifndef TOOLS_RECORDER_SESSION_H
#define TOOLS_RECORDER_SESSION_H

#include "encoder/output_file.h"
#include "encoder/places.h"
#include "encoder/recording.h"
#include "tools/recorder/job.h"

/* Together they may take this many times --max-size. */
enum { ARCHIVE_SIZES = 4 };

/* Set `max_bytes`, and zero the rest. */
struct archive {
    uint64_t max_bytes;
    uint64_t bytes;
    struct archived *oldest, *newest;
};

/* Adds a finished trace, and removes the oldest that no longer fit. */
void archive_add(struct archive *archive, const struct output_file *file);
/* Leaves the files. */
void archive_free(struct archive *archive);

struct session_start {
    const struct job *job;
    pid_t pid;
    const char *executable;
    struct output_file file;
    int connection; /* where the process waits for its welcome */
    int finished;   /* an eventfd, to be written when the thread has nothing left to do */
};

enum session_end {
    SESSION_EXITED = 1,
    SESSION_REPLACED,  /* by the process's next image */
    SESSION_DISMISSED, /* the process goes on */
};

struct session_totals {
    size_t traces;
    uint64_t bytes;
    uint64_t blocks;
};

/* Takes over the file and the connection. Returns NULL after a warning. */
struct session *session_start(const struct session_start *start);

/* Has the thread encode what is left, and finish the trace, as it does unasked if it fails. */
void session_end(struct session *session, enum session_end reason);

/* If the thread has finished, adds to `totals` and `archive`, frees it and returns true. */
bool session_reap(struct session *session, struct session_totals *totals, struct archive *archive);

/* Gives the job's own file a trace that holds nothing but a notice, which is also shown. */
void session_write_empty(const struct job *job, const char *reason);

void names_start(bool debuginfod);

/* Has `places` name the frames of a process, which is waiting for its welcome. Any thread may call
 * it. */
void names_attach(struct places *places, pid_t pid);

/* The recording has been started. Returns NULL, with errno set, if there is no thread to be had. */
struct meter *meter_start(struct recording *recording);

/* These are for the recording's thread, and take NULL for a meter with no readings. */

/* Adds to the trace the readings that were taken before this time. */
void meter_write(struct meter *meter, uint64_t until_ns);
/* Adds the rest, and frees the meter. */
void meter_stop(struct meter *meter);

#endif
