/* Counts the pages of all the run's processes, in rounds, on one thread of its own.
 *
 * A process's share of a page changes whenever another forks, writes or exits, so shares add up
 * only if they were read together. Walking page tables is costly, and holds up the program's own
 * mmap(), so the rounds are kept to a small part of the time.
 */
#ifndef TOOLS_RECORDER_PAGES_PAGE_COUNTS_H
#define TOOLS_RECORDER_PAGES_PAGE_COUNTS_H

#include "encoder/recording.h"

/* Call it while the process waits for its welcome: it may be out of reach once it has changed its
 * user. Any thread may. */
struct counted_process *page_counts_join(pid_t pid);

/* These are for the one thread that has the recording at the time. */

/* Adds to the trace what the rounds up to this time have found. Call it before each reading of
 * the resident set is written. */
void page_counts_write(struct counted_process *process, struct recording *recording,
                       uint64_t until_ns);
void page_counts_leave(struct counted_process *process);

#endif
