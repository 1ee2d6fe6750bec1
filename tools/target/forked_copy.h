/* A forked copy of a program, which never runs the program's code and which the program cannot see.
 *
 * The fork is a bare system call, so no fork handler runs. The copy is the program's sibling, since
 * a child would show in wait() and in getrusage(), and an orphan would go to whoever adopts those.
 * The program's parent must therefore be one that reaps children it does not know. The copy keeps
 * none of the program's descriptors open, and dies with its tracer.
 */
#ifndef TOOLS_TARGET_FORKED_COPY_H
#define TOOLS_TARGET_FORKED_COPY_H

#include "tools/target/remote_call.h"

/* Zeros at first. */
struct forked_copy {
    struct modules *modules; /* the program's */
    struct caller caller;
    uint64_t clone, exit, system_call;

    struct stopped_thread thread; /* its only one; the id is 0 while there is no copy */
    long options;                 /* of ptrace */
};

/* Each of the next three returns NULL, or a new string that says what is wrong. */

char *forked_copy_prepare(struct forked_copy *copy, struct modules *modules);
/* Whether anyone would notice a copy of this thread's process. It stops nothing. */
char *forked_copy_obstacle(pid_t thread);
char *forked_copy_make(struct forked_copy *copy, const struct stopped_threads *threads);

/* Has one of the program's threads make a call, if that is safe. Returns whether it has. */
bool forked_copy_call(struct forked_copy *copy, const struct stopped_thread *thread,
                      struct remote_call *call);

/* A mapping keeps its file open, and with it any lock on that. */
bool forked_copy_unmap(const struct forked_copy *copy, struct span span);

void forked_copy_destroy(struct forked_copy *copy);

#endif
