/* Finds which of a process's anonymous pages are in memory, for the sake of its own mappings.
 *
 * A reading owes nothing to the encoder, which may not yet have heard of the latest mappings. It is
 * laid over them once the encoder has come to its time.
 */
#ifndef TOOLS_RECORDER_RESIDENT_PAGES_H
#define TOOLS_RECORDER_RESIDENT_PAGES_H

#include "encoder/recording.h"

struct resident_pages;

/* Returns NULL if the process has no mappings of its own or cannot be read, or if it is not yet
 * `*due_ns`. That starts at 0, and is set so that readings take a small share of the time. A
 * process that asks for its last reading is always read. */
struct resident_pages *resident_pages_read(const struct recording *recording, uint64_t *due_ns);

/* Writes a reading, which may be NULL, and frees it. */
void resident_pages_write(struct resident_pages *pages, struct encoder *encoder, uint64_t time_ns);
void resident_pages_free(struct resident_pages *pages);

#endif
