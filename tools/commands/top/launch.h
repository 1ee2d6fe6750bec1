/* A command that runs under `memgc record`, with its traces in a folder of their own. */
#ifndef TOOLS_COMMANDS_TOP_LAUNCH_H
#define TOOLS_COMMANDS_TOP_LAUNCH_H

#include <stdbool.h>
#include <sys/types.h>

struct launch {
    char *folder;
    pid_t pid; /* the recorder's, which passes signals on and exits as the command does */
    bool is_apart;
    bool has_ended;
    int status; /* once it has ended: as a shell would give it */
};

/* `rate` may be NULL. With an `output` other than -1, the command is kept apart from the terminal,
 * and writes there what it would have written to it. */
void launch_start(struct launch *launch, char **command, const char *rate, int output);

/* Updates has_ended, and returns it. */
bool launch_poll(struct launch *launch);

/* Ends the command if need be, by SIGTERM and after some seconds by SIGKILL, and deletes its
 * traces. */
void launch_finish(struct launch *launch);

/* Each process has a trace. These return the path of one in a new string, or NULL to stay with
 * `current`, which may be NULL. Both prefer processes that are running. */
char *launch_busiest_trace(const struct launch *launch, const char *current);
char *launch_next_trace(const struct launch *launch, const char *current);

#endif
