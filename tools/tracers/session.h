/* What `memgc bpftrace` and `memgc stap` share: their options, and keeping a tracer on a program.
 *
 * The scripts name no file, so that they serve static, shared and preloaded runtimes alike and
 * touch no other process. A tracer therefore always gets a process that has its files mapped. A
 * command is started here and held for it, and the tracer starts again if other probes arrive.
 */
#ifndef TOOLS_TRACERS_SESSION_H
#define TOOLS_TRACERS_SESSION_H

#include "tools/commands/cli/command.h"
#include "tools/tracers/tracer.h"

extern const struct cli_option session_options[];

struct session {
    struct tracer tracer; /* the command sets its dialect */
    pid_t pid;
    char **command; /* NULL with --pid */
    const char *output_path;
    struct probe_files files;
    size_t traced_count; /* the files that had probes when the tracer started; 0 if none runs */
    int status;
};

/* Takes one of session_options. */
void session_take_option(struct session *session, const struct cli_args *args, int key);
/* Takes the script and the command. Exits on bad usage. */
void session_take_operands(struct session *session, const struct cli_args *args);

/* Reads `files` before anything runs, and says whether memgc must bring its library. */
bool session_survey(struct session *session);

/* Returns the exit status. */
int session_run(struct session *session);
void session_free(struct session *session);

#endif
