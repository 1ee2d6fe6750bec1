/* How one process's resident set and its allocator's total changed over its run.
 *
 * Neither comes from the samples, so they are a second witness to what those say.
 */
#ifndef TOOLS_ANALYSIS_RSS_TREND_H
#define TOOLS_ANALYSIS_RSS_TREND_H

#include "tools/analysis/rss/account.h"

/* Where resident memory can grow. */
enum rss_place {
    PLACE_SAMPLED,   /* in live blocks that the samples show */
    PLACE_UNSAMPLED, /* in blocks that the allocator counts, and the samples do not show */
    PLACE_OLD_PAGES, /* in pages that were allocated earlier, and are only now used */
    PLACE_FREE,
    PLACE_STACKS,
    PLACE_DATA,
    PLACE_MAPPINGS, /* anonymous ones that the program was seen to make */
    PLACE_FILES,
    PLACE_UNKNOWN, /* anonymous memory that is none of those */
    /* These two show only in the sum of several processes. */
    PLACE_PROCESSES, /* in ever more of them */
    PLACE_COPIES,    /* in pages that they once shared */
    RSS_PLACES,
};

struct rss_growth {
    bool is_known;
    double bytes; /* the sum of the places; 0 if it fell */
    double places[RSS_PLACES];
    double cached_bytes; /* of PLACE_FILES: not shared memory, so the kernel can take it back */
    /* These two are not of `bytes`. */
    double unmapped_bytes; /* gained by memory files, and in no resident set */
    double drained_bytes;  /* by which the allocator's total fell, and stayed down */
    bool run_has_settled;  /* PLACE_PROCESSES and PLACE_COPIES have stopped growing */
    uint64_t from_us, to_us;
    uint64_t level_us; /* for which it had all but stopped, if that is half the time; or else 0 */
};

enum { TREND_READINGS = 128 };

/* Zero it for each file. */
struct rss_trend {
    struct footprint_reader reader;
    /* The last reading in each 2^shift microseconds that had any. */
    struct trend_reading {
        uint64_t time_us;
        uint64_t asked_us;
        double resident_bytes; /* less memgc's own */
        double used_bytes;     /* by the allocator's count; 0 if it has given none */
        double mappings_bytes;
        double cached_bytes;   /* pages of files */
        double unmapped_bytes; /* of memory files */
        struct rss_breakdown parts;
    } readings[TREND_READINGS];
    size_t count;
    unsigned shift;
};

/* Takes each extra event that the analysis has taken in. */
void rss_trend_follow(struct rss_trend *trend, const struct analysis *analysis,
                      const struct memgc_trace_event *event);

/* The rest is for the end of the file. */

/* The growth after the warm-up, and before any exit gave memory back. */
struct rss_growth rss_trend_growth(const struct rss_trend *trend, const struct analysis *analysis);

/* Whether the resident set and the allocator's total both stayed level between these times, though
 * the samples say that some site gained at least so many bytes. */
bool rss_trend_refutes(const struct rss_trend *trend, const struct analysis *analysis,
                       uint64_t from_us, uint64_t to_us, double bytes);

/* Whether the resident set rose with a site that gained so many bytes between these times, and then
 * stopped, as did the allocator's total, for the second half. */
bool rss_trend_levels_off(const struct rss_trend *trend, uint64_t from_us, uint64_t to_us,
                          double bytes);

/* For processes that ran side by side. */
void rss_growth_add(struct rss_growth *sum, const struct rss_growth *part);
/* After those: adds what they gained together, and none of them alone. */
void rss_growth_add_run(struct rss_growth *sum, const struct run_growth *run);

#endif
