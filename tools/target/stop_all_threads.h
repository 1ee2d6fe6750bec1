/* Stops all of a program's threads, so that none is halfway through a change to the heap. */
#ifndef TOOLS_TARGET_STOP_ALL_THREADS_H
#define TOOLS_TARGET_STOP_ALL_THREADS_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"

/* `library` is an address in memgc's library. Returns NULL, or a new string that says why it could
 * not, and then leaves no thread stopped. */
char *stop_all_threads(struct modules *modules, uint64_t library, struct stopped_threads *threads);

/* The same, wherever they are: for a caller that does not look at the heap. */
char *stop_all_threads_anywhere(struct modules *modules, struct stopped_threads *threads);

/* The reason that those would give for a call that cannot be finished, or NULL. It stops nothing.
 */
char *stop_all_threads_foresee(pid_t pid);

#endif
