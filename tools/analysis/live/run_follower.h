/* Follows all the traces of a run as they grow, appear and are replaced, and adds them up.
 *
 * Each process has a watch and an analysis of its own, until a little after it has ended. What it
 * allocated then stays in the total, and what it held does not.
 */
#ifndef TOOLS_ANALYSIS_LIVE_RUN_FOLLOWER_H
#define TOOLS_ANALYSIS_LIVE_RUN_FOLLOWER_H

#include "tools/analysis/live/run_sum.h"
#include "tools/analysis/live/trace_follower.h"

struct run_watch {
    /* Its analysis has a row for each stack, with no thread or labels, and its ids stay good. Its
     * `file.info` is of the process that has allocated most, among those that run if any does; the
     * executable is NULL until there is one. Times are since the first trace began. */
    struct watch total;
    size_t trace_count;
    size_t running_count;
    struct watch *pinned;       /* see run_watch_pin_next() */
    struct footprint footprint; /* of the processes that count as live */
    struct watch_counts counts;

    char **operands;
    size_t operand_count;
    bool is_patient;
    struct interner programs;
    struct interner real_paths;
    struct interner paths; /* that have been listed */
    size_t opened_count;   /* of those */
    uint64_t listing_due_us;
    uint64_t last_running_us; /* by the monotonic clock; 0 if none has been seen to run */
    struct member *members;
    size_t member_count, member_capacity;
    struct tally tally;
    uint64_t origin_us; /* since the epoch */
    struct series closed_live_bytes, closed_pause_ns;
    struct standout {
        double allocated_bytes;
        struct memgc_trace_info info;
        double peak_bytes, highest_bytes; /* of the one whose peak is highest */
    } standout;
    enum trace_outcome outcome;
};

/* An operand is a run's folder, or a trace, with which those of its children come. If `is_patient`,
 * it need hold none yet. Returns NULL after telling the listener. That and the filter must outlive
 * the watch. */
struct run_watch *run_watch_open(const char *const *operands, size_t count, bool is_patient,
                                 const struct filter *filter,
                                 const struct trace_listener *listener);
/* Tells the listener what was wrong with the traces, and returns the worst outcome. */
enum trace_outcome run_watch_close(struct run_watch *run);

/* Reads what is new, or as much as takes a moment. Returns true if the analysis of `pinned` was
 * replaced, which makes its ids void. */
bool run_watch_update(struct run_watch *run);

/* Whether much of the total is stacks that no trace has any more. */
bool run_watch_can_forget(const struct run_watch *run);
/* Drops those, and all but MEASURE_LIVE of the other rows. It makes the total's ids void. */
void run_watch_forget(struct run_watch *run);

/* Sets `pinned` to the next process, preferring those that run, and after the last to NULL. That
 * one's watch is kept when it ends. */
void run_watch_pin_next(struct run_watch *run);

#endif
