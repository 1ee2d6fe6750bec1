/* A process that was attached to has nothing in its environment that brings the programs that it
 * runs into the recording. This adds that to a copy, for as long as the recording lasts.
 *
 * It may run in the child of vfork(), so the copy is made in room on the caller's stack. */
#ifndef RUNTIME_PRELOAD_EXEC_ENVIRONMENT_H
#define RUNTIME_PRELOAD_EXEC_ENVIRONMENT_H

#include <alloca.h>
#include <stddef.h>

/* The room that the copy takes, or 0 if the environment is to stay as it is. Keeps errno. */
size_t exec_environment_bytes(char *const environment[]);
char *const *exec_environment_extend(char *const environment[], void *room);

/* The result lasts until the calling function returns. */
#define EXEC_ENVIRONMENT(environment)                                                     \
    ({                                                                                    \
        size_t room_bytes = exec_environment_bytes(environment);                          \
        void *room = room_bytes ? alloca(room_bytes) : NULL;                              \
        room ? exec_environment_extend(environment, room) : (char *const *)(environment); \
    })

#endif
