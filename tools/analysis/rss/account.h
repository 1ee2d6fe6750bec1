/* Where the resident set went: at its largest, and at the last look.
 *
 * Of several processes, it is the sum of the shares of those that lived at one instant.
 */
#ifndef TOOLS_ANALYSIS_RSS_ACCOUNT_H
#define TOOLS_ANALYSIS_RSS_ACCOUNT_H

#include "tools/analysis/rss/run_trend.h"
#include "tools/analysis/series.h"

/* The others add up to RSS_TOTAL. RSS_REST is what is left over, and may be below zero. */
enum {
    RSS_LIVE,
    RSS_EARLIER, /* from before an attach */
    RSS_GARBAGE,
    RSS_FREE,
    RSS_UNSAMPLED, /* this and the next three need page counts */
    RSS_STACKS,
    RSS_DATA,
    RSS_ANONYMOUS,
    RSS_MAPPED,
    RSS_OWN,
    RSS_REST,
    RSS_TOTAL,
    RSS_PARTS
};

struct rss_breakdown {
    double bytes[RSS_PARTS];
    bool has_page_counts;
    bool free_is_known;
    /* Unless it is 0: the age of a reading of free space that is left out, as out of date. Of
     * several it is the mean. */
    double stale_us;
};

struct rss_breakdown rss_break_down(const struct footprint *footprint);

struct rss_account {
    bool seen;             /* whether any trace tells of its resident set */
    bool is_of_tree;       /* several processes, on one clock */
    size_t unshared_files; /* that do not tell which pages they share */
    /* Set by rss_account_finish(). */
    struct rss_breakdown peak, end;
    struct run_growth growth; /* zeros unless it is of a tree */

    const struct analysis *analysis;
    struct footprint_reader reader;
    struct footprint file_peak, last_share;
    struct footprint lone_peak, lone_end; /* the largest of one process; off the clock, the sum */
    double largest_sample_bytes;
    struct rss_step *steps;
    size_t step_count, step_capacity;
    struct rss_ending *endings;
    size_t ending_count, ending_capacity;
};

void rss_account_observe(struct rss_account *rss, struct analysis *analysis);
/* Call it once, after the last file; it frees what the account holds. If `is_of_tree`, it also
 * records the resident set up to `end_us` in `series`, which may be NULL. */
void rss_account_finish(struct rss_account *rss, struct series *series, uint64_t end_us);

static inline bool rss_needs_page_counts(int part)
{
    return part >= RSS_UNSAMPLED && part <= RSS_ANONYMOUS;
}

static inline bool rss_is_attached(const struct rss_account *rss)
{
    return rss->analysis->summary.endings.attached_files > 0;
}

/* Whether a part is worth a line, and whether one breakdown has a figure for it. */
bool rss_has_part(const struct rss_account *rss, int part);
bool rss_is_known(const struct rss_breakdown *breakdown, int part);

/* The anonymous bytes at the peak that no allocator accounts for, if they are so many that the
 * program must have one that is not recorded; else 0. */
double rss_unseen_bytes(const struct rss_account *rss);

#endif
