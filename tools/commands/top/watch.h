/* Follows one trace as it grows, and keeps what an analysis does not: rates and history. */
#ifndef TOOLS_COMMANDS_TOP_WATCH_H
#define TOOLS_COMMANDS_TOP_WATCH_H

#include "tools/analysis/analysis.h"
#include "tools/commands/top/history.h"

#include <sys/types.h>

/* The totals at one moment. A rate is the difference from such a mark. */
struct mark {
    uint64_t time_us;
    double allocated_bytes;
    double promoted_bytes;
    uint64_t paused_ns;
    double *row_bytes; /* allocated, for the rows that there were */
    size_t row_count;
};

struct watch {
    char *path;
    struct analysis *analysis;
    bool is_growing;
    bool is_behind;  /* there is more to read at once */
    uint64_t now_us; /* since the trace began; it goes on while the program is idle */
    uint64_t resident_bytes;
    struct history live_bytes;
    struct history pause_ns;
    /* Rates are from `older` to now. Once the trace has ended, that is the whole of it. */
    struct mark older;

    struct mark newer;
    struct trace_file *file;
    ino_t inode;
    uint64_t updated_at_us; /* by the monotonic clock */
};

/* Returns NULL after a message. */
struct watch *watch_open(const char *path);
/* Says what was wrong with the trace, if anything was. */
enum trace_outcome watch_close(struct watch *watch);

/* Reads what is new, or as much as takes a moment. Returns true if the analysis was replaced, which
 * makes its ids void. */
bool watch_update(struct watch *watch);

/* `amount` is what has been added since watch->older. */
double watch_per_second(const struct watch *watch, double amount);
double watch_row_rate(const struct watch *watch, size_t row);

uint64_t watch_clock_us(void);

#endif
