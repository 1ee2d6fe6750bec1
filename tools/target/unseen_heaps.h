/* The heaps of a running process that memgc does not sample. The process is not stopped. */
#ifndef TOOLS_TARGET_UNSEEN_HEAPS_H
#define TOOLS_TARGET_UNSEEN_HEAPS_H

#include "tools/elf/heap_signs.h"
#include "tools/support/map.h"
#include "tools/target/modules.h"

#include <sys/types.h>

/* `known` remembers what each file had, so that it is read once. It starts as zeros, and may serve
 * many processes. The set is empty if the process cannot be read. */
heap_set unseen_heaps_find(pid_t pid, struct map *known);

/* A new string that lists the heaps which those modules keep apart from glibc's malloc, sampled or
 * not, such as "the JVM's heap"; or NULL if none is known. The process may be gone. */
char *unseen_heaps_name(const struct modules *modules);

#endif
