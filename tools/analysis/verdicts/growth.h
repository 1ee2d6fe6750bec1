/* Whether the live bytes of some blocks kept growing, in one process.
 *
 * The run is cut into up to INSTANTS equal parts, and its first quarter is allowed for warm-up.
 * There are two tests. The survivors show a leak if they were born all through the run, while
 * the blocks that died did so young; that takes few samples, and needs only what a flight recorder
 * keeps. The level of live bytes shows one if its floor keeps rising, whatever the lifetimes.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_GROWTH_H
#define TOOLS_ANALYSIS_VERDICTS_GROWTH_H

#include "tools/analysis/analysis.h"
#include "tools/analysis/series.h"

enum { INSTANTS = 64, LEAST_INSTANTS = 8 };

/* From the least severe to the most. */
enum growth_kind {
    GROWTH_NONE,
    GROWTH_LEVEL,       /* the resident set and the total of the allocator did not grow with it */
    GROWTH_TIDIED,      /* the program freed it before the end */
    GROWTH_ENDED,       /* its process was a short part of the run, or gave way to another */
    GROWTH_FEW_SAMPLES, /* from here on it may be a leak, and the trace cannot tell */
    GROWTH_RECENT,      /* --max-size has discarded what would show whether it also shrinks */
    GROWTH_UNCOLLECTED, /* no collection has told it from garbage */
    GROWTH_IMPORT,      /* modules were being loaded, in a short run */
    GROWTH_JOB,         /* it is one of many that grew until a short run ended; see job.h */
    GROWTH_LEAK,
    GROWTH_KINDS,
};

/* As JSON names it. */
const char *growth_kind_key(enum growth_kind kind);

struct growth {
    enum growth_kind kind;
    struct weight weight; /* only `bytes` and `variance` */
    double bytes_per_second;
    double rate_variance; /* from sampling, and from a pace that is uneven */
    double
        still_seconds; /* in one process, after the warm-up: before it began, and after it ended */
};

/* The bytes a second, for their interval. */
static inline struct weight growth_rate(const struct growth *growth)
{
    return (struct weight){.bytes = growth->bytes_per_second, .variance = growth->rate_variance};
}

/* When the blocks that are still live, and older than the dead ever grew, were born. Those of
 * several processes add up. */
struct survivors {
    struct growth growth; /* after the warm-up; its kind is not set */
    double warm_up_bytes;
    double thirds[3]; /* of the growth */
};

/* Set `file`, and zero the rest. Instant k is at k << shift microseconds. */
struct growth_clock {
    const struct file_summary *file;
    unsigned shift;
    uint64_t collected_us; /* the time of the last major collection */
    uint64_t imported_us;  /* when a short run loaded its last module; set at the file's end */
    uint64_t worked_us;    /* when the program fell idle or began to exit; set at the file's end */
};

/* The run ends with the program's work; but not so early that a heap that was filled and then left
 * alone seems to have grown throughout. */
static inline uint64_t growth_clock_end_us(const struct growth_clock *clock)
{
    uint64_t half_us = clock->file->now_us / 2;
    return clock->worked_us > half_us ? clock->worked_us : half_us;
}

/* Zeros are an empty one. Point k of a series ends at instant k + 1. */
struct flow {
    struct series births, deaths;
    struct series survived;  /* the survivors, by birth */
    struct series lifetimes; /* the dead, by the length of their lives */
    double sample_variance;  /* per byte */
    bool dies_late;          /* as a block does */
    /* In a flight recorder's window: survivors born in it, and older blocks that died in it. */
    double gained_bytes, lost_bytes;
    /* The bytes that a collector has freed since allocation number `swept_after`, less those known
     * to have been reachable. If none follows, they were garbage for an unknown time: no growth. */
    uint64_t swept_after;
    double swept_bytes;
};

/* Whether an ended block was live at any instant. No other needs a flow. */
bool growth_clock_sees(struct growth_clock *clock, const struct block *block);
void flow_add(struct flow *flow, const struct growth_clock *clock, const struct block *block);
/* Takes out a survivor that is judged in another way. */
void flow_remove(struct flow *flow, uint64_t born_us, double bytes);
/* At the end of the file, and once only. */
struct growth flow_judge(struct flow *flow, struct growth_clock *clock,
                         struct survivors *survivors);
void flow_clear(struct flow *flow);

void growth_add(struct growth *sum, const struct growth *part);
void survivors_add(struct survivors *sum, const struct survivors *part);
/* GROWTH_LEAK, GROWTH_FEW_SAMPLES or GROWTH_NONE. */
enum growth_kind survivors_judge(const struct survivors *survivors);

#endif
