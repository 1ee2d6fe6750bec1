/* A forked copy of a program, which never runs the program's code and which the program cannot see.
 *
 * The fork is a bare system call, so no fork handler runs. It is made by a go-between that shares
 * the program's memory and is gone before the program goes on. So the copy is not the program's
 * child: it brings no SIGCHLD, and no wait() finds it. It keeps none of the program's descriptors
 * open, and dies with its tracer.
 *
 * A program that adopts orphans, as the first process of a container does, would get the copy back.
 * It forks the copy itself, as a child that sends no signal and that only __WALL shows, and is
 * stopped once more to reap it.
 */
#ifndef TOOLS_TARGET_FORKED_COPY_H
#define TOOLS_TARGET_FORKED_COPY_H

#include "tools/target/call.h"

/* Zeros at first. */
struct copy {
    pid_t program;
    struct modules *modules; /* the program's */
    struct caller caller;
    uint64_t stack; /* the top of some that the program does not use */
    uint64_t clone, exit, system_call;

    struct thread thread; /* its only one; the id is 0 while there is no copy */
    long options;         /* of ptrace */
    pid_t unreaped;       /* its pid as the program sees it, if it is the program's child */
};

/* These two return NULL, or a new string that says what is wrong. The second needs all of the
 * program's threads to be stopped. */
char *copy_prepare(struct copy *copy, struct modules *modules, uint64_t stack);
char *copy_make(struct copy *copy, const struct threads *threads);

/* Once the program runs again: lets go of what the copy need not hold. */
void copy_isolate(struct copy *copy);

/* Returns whether the call came back. */
bool copy_call(struct copy *copy, struct call *call);

void copy_destroy(struct copy *copy);

#endif
