/* Asks a running program for the root paths of its sampled blocks. */
#ifndef TOOLS_RECORDER_SNAPSHOT_REQUEST_H
#define TOOLS_RECORDER_SNAPSHOT_REQUEST_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Asks whoever is recording into `path`, be it `memgc record` or the program itself, and waits
 * until the file holds a snapshot that was taken after the call. Open the file only after that.
 * `pid` is the one in the trace. `through_file` lets the program be stopped while its core is
 * written.
 *
 * Returns 0; -ESRCH if nobody is recording into it, or if the recording ends first; -ETIMEDOUT if
 * no heap answers in time, as when the program is idle or has no libmemgc heap; or the error from
 * opening the file. */
int record_request_snapshot(const char *path, pid_t pid, bool through_file, uint64_t timeout_ns);

#endif
