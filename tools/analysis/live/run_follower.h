/* Follows all the traces of a run as they grow, appear and are replaced, and adds them up.
 *
 * Each process has a follower and an analysis of its own, until a little after it has ended. What
 * it allocated then stays in the total, and what it held does not.
 */
#ifndef TOOLS_ANALYSIS_LIVE_RUN_FOLLOWER_H
#define TOOLS_ANALYSIS_LIVE_RUN_FOLLOWER_H

#include "tools/analysis/live/run_sum.h"
#include "tools/analysis/live/trace_follower.h"

struct run_follower {
    /* Its analysis has a row for each stack, with no thread or labels, and its ids stay good. Its
     * `file.info` is of the process that has allocated most, among those that run if any does; the
     * executable is NULL until there is one. Times are since the first trace began. */
    struct trace_follower total;
    size_t trace_count;
    size_t running_count;
    struct trace_follower *pinned; /* see run_follower_pin_next() */
    struct footprint footprint;    /* of the processes that count as live */
    struct follower_counts counts;
    bool wants_peak; /* the owner sets it to get the `file.peak_bytes` of `total` */

    char **operands;
    size_t operand_count;
    bool is_patient;
    struct interner programs;
    struct interner real_paths;
    struct interner paths; /* that have been listed */
    size_t opened_count;   /* of those */
    uint64_t listing_due_us;
    uint64_t last_running_us; /* by the monotonic clock; 0 if none has been seen to run */
    struct followed_trace *members;
    size_t member_count, member_capacity;
    struct run_sum totals;
    uint64_t origin_us; /* since the epoch */
    struct series closed_live_bytes, closed_pause_ns;
    double most_allocated_bytes; /* by any one process, which the next describes */
    struct memgc_trace_info most_allocating;
    struct run_peak {
        struct merged_scan *scan; /* that is under way, or NULL */
        uint64_t spent_ns;        /* on it so far */
        uint64_t due_ns;          /* of the next, while processes run */
        double scanned_bytes;     /* by the last that was completed */
        bool is_final;            /* the latest began after all had ended */
        bool has_lost_history;    /* a trace was replaced, and may have held the peak */
        double closed_bytes;      /* the sum of the own peaks of the closed traces */
    } peak;
    enum trace_outcome outcome;
};

/* An operand is a run's folder, or a trace, with which those of its children come. If `is_patient`,
 * it need hold none yet. Returns NULL after telling the listener. That and the filter must outlive
 * the follower. */
struct run_follower *run_follower_open(const char *const *operands, size_t count, bool is_patient,
                                       const struct filter *filter,
                                       const struct trace_listener *listener);
/* Tells the listener what was wrong with the traces, and returns the worst outcome. */
enum trace_outcome run_follower_close(struct run_follower *run);

/* Reads what is new, or as much of it as can be read quickly. Returns true if the analysis of
 * `pinned` was replaced, which makes its ids void. */
bool run_follower_update(struct run_follower *run);

/* Whether much of the total is stacks that no trace has any more. */
bool run_follower_can_forget(const struct run_follower *run);
/* Drops those, and all but MEASURE_LIVE of the other rows. It makes the total's ids void. */
void run_follower_forget(struct run_follower *run);
/* Instead cuts those to their innermost frames. Sites keep their figures, and frames their ids. */
void run_follower_fold(struct run_follower *run);

/* Sets `pinned` to the next process, preferring those that run, and after the last to NULL. That
 * one's follower is kept when it ends. */
void run_follower_pin_next(struct run_follower *run);

#endif
