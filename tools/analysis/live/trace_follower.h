/* Follows one trace as it grows, with its rates and the series for the charts. */
#ifndef TOOLS_ANALYSIS_LIVE_TRACE_FOLLOWER_H
#define TOOLS_ANALYSIS_LIVE_TRACE_FOLLOWER_H

#include "tools/analysis/live/rates.h"
#include "tools/analysis/rss/footprint.h"
#include "tools/analysis/series.h"

#include <sys/stat.h>

/* A pause falls in the first bucket whose bound it does not pass, or else in the last. */
enum { PAUSE_BUCKETS = 12 };
extern const uint64_t pause_bucket_bounds_ns[PAUSE_BUCKETS - 1];

/* Figures that only rise, however often a file is replaced. Several followers may add to one. */
struct follower_counts {
    uint64_t pauses[PAUSE_KINDS][PAUSE_BUCKETS];
    uint64_t pause_ns[PAUSE_KINDS];
    uint64_t missed_us; /* that a flight recorder dropped before it was read */
    uint64_t unrecorded_processes, removed_traces; /* the highest that any trace has told of */
};

struct trace_follower {
    char *path;
    struct analysis *analysis;
    bool is_growing;
    bool is_behind;    /* there is more to read at once */
    bool is_restating; /* the file was replaced, and what is being read had been read before */
    double resident_bytes;
    struct footprint_reader footprint;
    struct series live_bytes;
    struct series pause_ns;
    struct rates rates;             /* once the trace has ended, over the whole of it */
    struct follower_counts *counts; /* NULL unless the owner sets it */

    const struct filter *filter;
    const struct trace_listener *listener;
    struct trace_file *file;
    uint64_t restated_us;                 /* how far the replaced file had been read */
    const struct memgc_trace_event *held; /* the first event after that, until it is taken */
    uint64_t tied_events, restated_ties; /* counted events of the latest microsecond, and of that */
    uint64_t restated_start_us;          /* when its recording began */
    bool awaits_window;                  /* before which a flight recorder's copy has nothing new */
    ino_t inode;
    struct stat seen;       /* of the path, at the last update */
    uint64_t updated_at_us; /* by the monotonic clock */
};

/* Makes one that has no file, and is behind. */
void trace_follower_init(struct trace_follower *follower, struct analysis *analysis,
                         const struct filter *filter, const struct trace_listener *listener);
/* Returns NULL after telling the listener. */
struct trace_follower *trace_follower_open(const char *path, const struct filter *filter,
                                           const struct trace_listener *listener);
/* Says what was wrong with the trace, if anything was. */
enum trace_outcome trace_follower_close(struct trace_follower *follower);

/* Reads what is new, or as much of it as can be read quickly. Returns true if the analysis was
 * replaced, which makes its ids void. */
bool trace_follower_update(struct trace_follower *follower);

#endif
