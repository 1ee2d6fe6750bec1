/* A forked copy of a program, which never runs the program's code and which the program cannot see.
 *
 * The fork is a bare system call, so no fork handler runs. It is made by an intermediate process
 * that shares the program's memory and is gone before the program goes on. So the copy is not the
 * program's child: it brings no SIGCHLD, and no wait() finds it. It keeps none of the program's
 * descriptors open, and dies with its tracer.
 *
 * A program that adopts orphans, as the first process of a container does, would get the copy back.
 * It forks the copy itself, as a child that sends no signal and that only __WALL shows, and is
 * stopped once more to reap it.
 */
#ifndef TOOLS_TARGET_FORKED_COPY_H
#define TOOLS_TARGET_FORKED_COPY_H

#include "tools/target/remote_call.h"

/* Zeros at first. */
struct forked_copy {
    pid_t program;
    struct modules *modules; /* the program's */
    struct caller caller;
    uint64_t stack; /* the top of a stack that the program never uses */
    uint64_t clone, exit, system_call;

    struct stopped_thread thread; /* its only one; the id is 0 while there is no copy */
    long options;                 /* of ptrace */
    pid_t unreaped;               /* its pid as the program sees it, if it is the program's child */
};

/* These two return NULL, or a new string that says what is wrong. The second needs all of the
 * program's threads to be stopped. */
char *forked_copy_prepare(struct forked_copy *copy, struct modules *modules, uint64_t stack);
char *forked_copy_make(struct forked_copy *copy, const struct stopped_threads *threads);

/* Once the program runs again: closes the copy's descriptors, and raises its OOM score. */
void forked_copy_isolate(struct forked_copy *copy);

void forked_copy_destroy(struct forked_copy *copy);

#endif
