/* The recording of one image of one process. The main thread starts, ends and reaps it, and the
 * workers do its work, in turns. Between them it holds no thread, and no descriptor unless it is
 * the first.
 *
 * Most processes of a script or a build end within milliseconds. So a session does only what it
 * must while the process waits, and a short one opens, writes and closes its file in one turn.
 */
#ifndef TOOLS_RECORDER_SESSION_H
#define TOOLS_RECORDER_SESSION_H

#include "encoder/recording.h"
#include "tools/recorder/run_state.h"

struct session;

struct session_start {
    pid_t pid;
    const char *executable;
    int connection; /* where the process waits for its welcome */
    bool is_first;  /* it gets the job's own file */
    bool is_held;   /* until session_release(), so that a process's files are named in order */
};

enum session_end {
    SESSION_EXITED = 1,
    SESSION_REPLACED, /* by the process's next image */
    SESSION_STOPPED,  /* the process goes on */
};

struct session_totals {
    size_t traces;
    uint64_t bytes;
    uint64_t blocks;
    struct child_ends child_ends; /* reports that outlive the parent's session */
};

/* Makes a session ahead of its process, which then need not wait for that. Returns 0 or -errno. */
int session_create(struct run_state *run, struct session **out);
void session_start(struct session *session, const struct session_start *start);
void session_release(struct session *session);

/* Has a worker encode what is left and finish the trace, as it does unasked after a failure.
 * `status` is for SESSION_EXITED, as exits_check() gives it. */
void session_end(struct session *session, enum session_end reason, int status);

/* What the process has reported of its children. */
struct child_ends *session_child_ends(const struct session *session);

/* If it has finished, adds to `totals`, frees it and returns true. */
bool session_reap(struct session *session, struct session_totals *totals);

/* Gives the job's own file a trace that holds nothing but a notice, which is also shown. */
void session_write_empty(struct run_state *run, const char *reason, int status);

#endif
