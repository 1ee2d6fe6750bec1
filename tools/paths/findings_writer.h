/* Writes the searcher's findings. */
#ifndef TOOLS_PATHS_FINDINGS_WRITER_H
#define TOOLS_PATHS_FINDINGS_WRITER_H

#include "tools/heaps/coverage.h"
#include "tools/heaps/heap.h"
#include "tools/paths/sampled_blocks.h"

/* Searches a heap that has been walked, and writes its summary and the path of each sample. Writes
 * nothing, and returns false, if the target's memory has gone. */
bool findings_write_snapshot(enum allocator allocator, struct heap *heap,
                             struct sampled_blocks *samples, bool debuginfod);
void findings_write_empty(enum allocator allocator);
void findings_write_refusal(enum allocator allocator, const char *reason);
/* Says what the searcher is about to do, for a user who waits. */
void findings_write_stage(const char *stage);
/* Once, after all the heaps. */
void findings_write_coverage(const struct coverage *coverage);
/* Says whose core it is. */
void findings_write_process(const struct target *target);

#endif
