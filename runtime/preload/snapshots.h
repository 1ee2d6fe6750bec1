/* The little that a process does for snapshots of its heaps. The rest is done from outside. */
#ifndef RUNTIME_PRELOAD_SNAPSHOTS_H
#define RUNTIME_PRELOAD_SNAPSHOTS_H

#include "channel/heap_directory.h"

/* Filled in once the adapters have started. */
extern __attribute__((visibility("hidden"))) struct heap_directory snapshots_directory;

/* Tells a channel that has just been mapped where to look. Changes errno. */
void snapshots_offer(void);

/* At exit: if the recorder wants a snapshot, waits until the process has been copied. */
void snapshots_await_last(void);

#endif
