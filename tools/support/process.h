/* The one way to run another program. */
#ifndef TOOLS_SUPPORT_PROCESS_H
#define TOOLS_SUPPORT_PROCESS_H

#include <sys/types.h>

/* Runs `file`, found as a shell would find it, in a child, which first calls `prepare(context)`.
 * Returns the child's pid once it runs the file. Otherwise returns -1 with errno set, and leaves no
 * child. */
pid_t process_start(const char *file, char **arguments, void (*prepare)(void *), void *context);

/* The same, but returns at once, for a `prepare` that waits for the parent. A child that cannot
 * run the file says so itself, and exits with process_failure_status(). */
pid_t process_start_async(const char *file, char **arguments, void (*prepare)(void *),
                          void *context);

/* What a shell gives as $? for a status from waitpid(), and for the errno of a failed start. */
int process_exit_status(int wait_status);
int process_failure_status(int error);

/* Closes all descriptors but standard error and `count` others, so that a child of ours holds none
 * of the user's pipes open. Standard input and output become /dev/null. */
void process_close_all_but(const int *kept, size_t count);

#endif
