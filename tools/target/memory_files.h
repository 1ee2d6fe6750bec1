/* The files that a process has open and that live in memory: memfds, and those in /dev/shm. What is
 * written to one is in no resident set unless it is also mapped. */
#ifndef TOOLS_TARGET_MEMORY_FILES_H
#define TOOLS_TARGET_MEMORY_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Adds up the pages that they hold, each file once. Fails if the process cannot be read. */
bool memory_files_measure(pid_t pid, uint64_t *bytes);

#endif
