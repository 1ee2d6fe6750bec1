/* Stops all of a program's threads, at a moment when none is halfway through a change to the heap.
 */
#ifndef TOOLS_TARGET_STOP_ALL_THREADS_H
#define TOOLS_TARGET_STOP_ALL_THREADS_H

#include "tools/target/modules.h"
#include "tools/target/thread.h"
#include "tools/target/thread_bounds.h"

/* `library` is an address in memgc's. Returns NULL, or a new string that says why it could not, and
 * then leaves no thread stopped. */
char *standstill_begin(struct modules *modules, uint64_t library, struct threads *threads);

/* Takes from a stopped thread what a search needs. */
void standstill_describe(const struct thread *thread, struct heap_thread *out);

#endif
