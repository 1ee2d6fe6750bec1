/* Writes a target as an ELF core file, with only the pages that the process has written to. */
#ifndef TOOLS_TARGET_CORE_WRITER_H
#define TOOLS_TARGET_CORE_WRITER_H

#include "tools/target/target.h"

/* Each returns NULL, or a new string that says what went wrong. */

/* Creates a file for a core of about `bytes`, on a disk that has room for it. It has mode 0600 and
 * no name, so it is gone once it is closed, however this process ends. */
char *core_create_on_disk(uint64_t bytes, int *descriptor);

/* The same in memory. Its pages are allocated at once, which shortens the program's stop. */
char *core_create_in_memory(uint64_t bytes, int *descriptor);

/* `threads` are the target's own, and stopped. The file is new. */
char *core_write(struct target *target, const struct stopped_threads *threads, int descriptor);

#endif
