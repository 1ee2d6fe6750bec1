/* Locks on single bytes of a trace file, which say nothing of the data there. They let other
 * processes talk to its writer with no other right than to read it. Each lasts until its
 * descriptor is closed. A request is for root paths, and is named by its time in microseconds. */
#ifndef TRACE_LOCKS_H
#define TRACE_LOCKS_H

#include <stdbool.h>
#include <stdint.h>

/* For the writer. Claiming fails only if another writer has the file: a file system that has no
 * locks is used all the same. */
bool trace_lock_claim(int descriptor);
/* Returns `seen` if there is no request after that. */
int64_t trace_lock_latest_request(int descriptor, int64_t seen);
/* Whether a reader that waits has asked for its snapshot to go through a file. */
bool trace_lock_wants_file(int descriptor);
/* Says that the file holds a snapshot that was taken after `request` and all earlier ones. */
void trace_lock_answer(int descriptor, int64_t request);

/* For readers. Asking returns 0 or -errno. */
bool trace_lock_has_writer(int descriptor);
bool trace_is_being_recorded(const char *path);
int trace_lock_ask_for_file(int descriptor); /* before the request */
int trace_lock_ask(int descriptor, int64_t request);
bool trace_lock_is_answered(int descriptor, int64_t request);

#endif
