/* Brings a program into the recording although its environment does not: the parent has cleared
 * that, or was attached to. The parent adds variables to a copy, and the library in the new program
 * takes them out before main(), so that the program finds what it was meant to.
 *
 * It may run in the child of vfork(), so the copy is made in room on the caller's stack. */
#ifndef RUNTIME_PRELOAD_EXEC_ENVIRONMENT_H
#define RUNTIME_PRELOAD_EXEC_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether it preloads this library, and names the present recorder. */
bool exec_environment_invites(char *const environment[]);

/* The room that the copy takes, or 0 if none can be made. Changes errno. */
size_t exec_environment_bytes(char *const environment[]);
char *const *exec_environment_extend(char *const environment[], void *room);

/* Keeps a program that gets this environment from loading this library. */
void exec_environment_withdraw(char *const environment[]);

/* In the new program: takes out what was added, if anything was. Returns the mask of the adapters
 * that were off in the parent. */
uint32_t exec_environment_restore(void);

#endif
