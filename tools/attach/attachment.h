/* Keeps memgc's library at work in a running process for a while.
 *
 * A keeper does all the tracing. It is a child in a session of its own that blocks every signal, so
 * it finishes what it has begun, and takes the library out again, however its parent ends. If
 * the keeper itself is killed, its parent starts another for that.
 */
#ifndef TOOLS_ATTACH_ATTACHMENT_H
#define TOOLS_ATTACH_ATTACHMENT_H

#include "channel/attach_entry.h"

#include <sys/types.h>

struct attach_terms {
    struct invitation invitation;
    bool samples_cpu;
    uint32_t disabled_adapters;
    /* A pipe that brings the pid of each process that joins the recorder, so that the library can
     * be taken out of them all at the end. With -1, the keeper of another attachment has that
     * pipe, and this one is done once the process has joined. */
    int joined_pids;
};

struct attachment {
    pid_t keeper;
    int control;
    pid_t pid;
    struct attach_request request;
    int joined_pids; /* or -1 */
};

/* With no `terms`, the library only fires its probes. Returns NULL, or else a new line for the user
 * that names the cause and its cure; there is then nothing to end. Call it with no second thread.
 */
char *attachment_begin(struct attachment *attachment, pid_t pid, const char *library,
                       const struct attach_terms *terms);

/* Returns once the program's calls are its own again, unless somebody else is still watching. */
void attachment_end(struct attachment *attachment);

/* Makes a socket in the process's network namespace. Returns -1, with errno set, if it cannot. */
int attachment_socket(pid_t pid, int domain, int type);

#endif
