/* The heaps of a running process that memgc does not sample. The process is not stopped. */
#ifndef TOOLS_TARGET_UNSEEN_HEAPS_H
#define TOOLS_TARGET_UNSEEN_HEAPS_H

#include "tools/elf/heap_signs.h"
#include "tools/support/map.h"

#include <sys/types.h>

/* `known` remembers what each file had, so that it is read once. It starts as zeros, and may serve
 * many processes. The set is empty if the process cannot be read. */
heap_set unseen_heaps_find(pid_t pid, struct map *known);

#endif
