/* The traces of the further processes that have ended, under --max-size. A service may start one
 * every second for weeks, so only the latest are kept. */
#ifndef TOOLS_RECORDER_ARCHIVE_H
#define TOOLS_RECORDER_ARCHIVE_H

#include "encoder/output_file.h"

/* Together they may take this many times --max-size. */
enum { ARCHIVE_SIZES = 4 };

/* Set `max_bytes`, and zero the rest. */
struct archive {
    uint64_t max_bytes;
    uint64_t bytes;
    struct archived *oldest, *newest;
};

/* Adds a finished trace, and removes the oldest that no longer fit. */
void archive_add(struct archive *archive, const struct output_file *file);
/* Leaves the files. */
void archive_free(struct archive *archive);

#endif
