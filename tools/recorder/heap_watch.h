/* Tells the trace and the user of each heap of a process that is not sampled. A runtime may be
 * loaded at any time, so the process is looked at again whenever the size of its code changes. */
#ifndef TOOLS_RECORDER_HEAP_WATCH_H
#define TOOLS_RECORDER_HEAP_WATCH_H

#include "encoder/encoder.h"
#include "tools/elf/heap_signs.h"

#include <sys/types.h>

/* Starts as zeros. */
struct heap_watch {
    long code_kib; /* the watcher's: at its last look */
    _Atomic bool has_looked;
    _Atomic heap_set found;
    heap_set written; /* the worker's */
};

/* Only the one thread that measures the processes may call this. */
void heap_watch_look(struct heap_watch *watch, pid_t pid);
/* For a process that ended before any look: judges its program's file, if that is known. */
void heap_watch_finish(struct heap_watch *watch, const char *program);
/* Writes what has been found since the last call. */
void heap_watch_write(struct heap_watch *watch, struct encoder *encoder);

#endif
