/* What one process has resident, and what is known to be in it, as its trace is read.
 *
 * The figures have three sources, which are read at different times: the kernel's totals, often;
 * the recorder's count of pages, less often; and the allocator's totals, only when the program
 * allocates or exits.
 */
#ifndef TOOLS_ANALYSIS_RSS_FOOTPRINT_H
#define TOOLS_ANALYSIS_RSS_FOOTPRINT_H

#include "tools/analysis/analysis.h"
#include "trace/facts.h"

/* Each adds up over processes. Those before FOOT_ANONYMOUS are an enum page_kind. */
enum {
    FOOT_ANONYMOUS = PAGE_KINDS,
    FOOT_POOL, /* shared with the recorder */
    FOOT_OWN,  /* memgc's, the pool included */
    FOOT_LIVE,
    FOOT_GARBAGE,
    FOOT_FREE,
    FOOT_UNSAMPLED, /* in use by the allocator's count, beyond the live blocks */
    FOOT_EARLIER,   /* the same, as far as it can be from before an attach */
    FOOT_SHARED,    /* in a share: the anonymous bytes that other processes are charged for */
    /* These count processes. */
    FOOT_PROCESSES,
    FOOT_COUNTED,  /* whose pages the recorder has counted */
    FOOT_ASKED,    /* whose free space is known */
    FOOT_STALE,    /* whose allocator was last asked before the heap changed */
    FOOT_STALE_US, /* the sum of the ages of those readings */
    FOOT_PARTS,
};

struct footprint {
    double parts[FOOT_PARTS];
};

static inline double footprint_resident_bytes(const struct footprint *footprint)
{
    const double *parts = footprint->parts;
    return parts[FOOT_ANONYMOUS] + parts[PAGES_FILES] + parts[FOOT_POOL];
}

static inline void footprint_add(struct footprint *sum, const struct footprint *part, double sign)
{
    for (int i = 0; i < FOOT_PARTS; i++)
        sum->parts[i] += sign * part->parts[i];
}

static inline void footprint_keep_larger(struct footprint *kept, const struct footprint *other)
{
    if (footprint_resident_bytes(other) >= footprint_resident_bytes(kept))
        *kept = *other;
}

/* The same for the readings of one process or tree, in order of time. */
void footprint_raise_peak(struct footprint *peak, const struct footprint *next,
                          double sample_bytes);

/* Zero it for each file. */
struct footprint_reader {
    struct footprint whole;
    struct footprint share; /* with each page divided among the processes that map it */
    uint64_t time_us;       /* in the file, of the reading behind the latest change */
    bool has_usage;
    bool is_attached;
    double
        earlier_bytes; /* the most that can be from before that; 0 before the allocator is asked */
    bool tells_shares; /* the trace is of a recorder that counts pages; else `share` is `whole` */

    struct memgc_trace_usage usage;
    double resident[PAGE_KINDS], shares[PAGE_KINDS];
    uint64_t counted_us;           /* 0 before the first */
    double own_anonymous_bytes;    /* the share, as of the latest reading of either kind */
    double others_anonymous_bytes; /* the rest of the anonymous pages */
    struct {
        bool is_dated; /* by a fact */
        uint64_t time_us;
        uint64_t allocations;
        double live_bytes;
        double anonymous_bytes;
    } asked; /* how things stood when the allocator was last asked */
};

/* Takes an event that the analysis has taken in. Returns whether the footprints have changed. */
bool footprint_follow(struct footprint_reader *reader, const struct analysis *analysis,
                      const struct memgc_trace_event *event);

/* At the end of a file. A reading is not written again while it stands, so blocks may have been
 * freed, and the allocator asked, since the last. Returns whether the footprints have changed. */
bool footprint_settle(struct footprint_reader *reader, const struct file_summary *file);

#endif
