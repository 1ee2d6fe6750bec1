/* Follows one trace as it grows, with its rates and the series for the charts. */
#ifndef TOOLS_COMMANDS_TOP_WATCH_H
#define TOOLS_COMMANDS_TOP_WATCH_H

#include "tools/analysis/rates.h"
#include "tools/analysis/series.h"

#include <sys/types.h>

struct watch {
    char *path;
    struct analysis *analysis;
    bool is_growing;
    bool is_behind; /* there is more to read at once */
    double resident_bytes;
    struct series live_bytes;
    struct series pause_ns;
    struct rates rates; /* once the trace has ended, over the whole of it */

    const struct filter *filter;
    struct trace_file *file;
    ino_t inode;
    uint64_t updated_at_us; /* by the monotonic clock */
};

/* Returns NULL after a message. */
struct watch *watch_open(const char *path, const struct filter *filter);
/* Says what was wrong with the trace, if anything was. */
enum trace_outcome watch_close(struct watch *watch);

/* Reads what is new, or as much as takes a moment. Returns true if the analysis was replaced, which
 * makes its ids void. */
bool watch_update(struct watch *watch);

#endif
