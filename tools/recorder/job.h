/* What `memgc record` has been asked to do. It does it in three processes:
 *
 * - The supervisor is the one that the user started. It relays signals, and exits as the program.
 * - The program is its child.
 * - The recorder is another child, in a session of its own. It writes the traces, and outlives a
 *   kill of the other two, or their exit if they leave a daemon behind.
 */
#ifndef TOOLS_RECORDER_JOB_H
#define TOOLS_RECORDER_JOB_H

#include "channel/handshake.h"
#include "encoder/output_file.h"

struct job {
    char **command;       /* NULL to attach to `program`, which is running */
    uint64_t duration_ns; /* 0 for as long as the program runs */
    const char *output;   /* as typed */
    const char *runs;     /* the folder of --output-dir, or NULL */
    const char *folder;   /* this run's, in that */
    double rate;
    uint64_t cpu_period_ns; /* 0 for none */
    uint64_t max_bytes;     /* 0 for no limit */
    bool debuginfod;
    bool paths; /* take a snapshot as each process exits */
    bool ignores_python;
    bool summarise; /* say at the end where the traces are */

    struct output_file file; /* the first process's, open and locked */
    struct invitation invitation;
    pid_t supervisor;
    pid_t program;
    int roll[2]; /* when attached, the pipe of attach_terms; else -1 */
};

/* Runs the job, and ends this process as the program ended. Returns only if the program cannot be
 * started, with errno set and the file as it was. */
void supervise(struct job *job);

/* The same for a job with no command. It returns, with memgc's exit status, after the duration, a
 * signal or the program's end. */
int supervise_attached(struct job *job);

/* The steps that those two share. */

/* Makes up the invitation, and returns the socket that it names. */
int supervisor_listen(struct job *job);
/* Returns the recorder's pid or -1, and sets our end of the line to it. Closes all else. */
pid_t supervisor_start_recorder(struct job *job, int listener, int *line);
void supervisor_await_traces(int line, int status, pid_t recorder,
                             const struct invitation *invitation);

/* Returns when no process is left to record. Every signal is blocked.
 *
 * An attached job ends at the first word on `line`, or at its end. The supervisor writes the
 * program's wait status on `line`, as an int. It gets a byte back once the traces of all processes
 * that have ended are whole. With no supervisor, `line` is -1. */
void recorder_run(struct job *job, int listener, int line);

/* The absolute path of the library that belongs with this command, in a build tree or installed, as
 * a new string; or NULL. */
char *record_find_preload(void);

/* Adds the library to this process's environment, or returns false if `command` would die of that.
 * Exits if it cannot. */
bool record_set_preload(const char *command);

/* Adds the library and the invitation to this process's environment, unless `command` would die of
 * that. Exits if it cannot. */
void record_set_environment(const struct invitation *invitation, const struct job *job);

/* Returns a new string for the user. `command` is looked up as a shell would. If its file shows no
 * reason, the result is a guess if `must_answer`, and otherwise NULL. */
char *obstacles_explain(const char *command, bool must_answer);
/* The same for a file that a process was seen to execute. NULL if nothing was missed, as when ldd
 * has the loader list a program's libraries. */
char *obstacles_explain_image(const char *path, bool must_answer);

/* Waits until the recorder has written on `line`, or has died. Returns false, having warned the
 * user, if it stands still instead. */
bool stall_await(int line, pid_t recorder, const struct invitation *invitation);

#endif
