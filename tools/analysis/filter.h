/* Which blocks and CPU samples count. Times are since the trace began. */
#ifndef TOOLS_ANALYSIS_FILTER_H
#define TOOLS_ANALYSIS_FILTER_H

#include <memgc/trace.h>

enum pattern_kind {
    PATTERN_FOCUS,
    PATTERN_IGNORE,
    PATTERN_HIDE,
    PATTERN_THREAD,  /* or a thread's id */
    PATTERN_PROCESS, /* its id */
    PATTERN_TYPE,
    PATTERN_LABEL, /* KEY or KEY=VALUE, matched exactly */
    /* These two overrule the choice of own sites, and leave nothing out. */
    PATTERN_LIBRARY,
    PATTERN_OWN,
    PATTERN_KINDS,
};

/* The frame that a row is named for. */
enum site_rule { SITE_UNCHOSEN, SITE_OWN, SITE_INNERMOST };

struct bounds {
    uint64_t least, most;
};

/* Patterns of one kind are alternatives, except that labels with different keys must all match. */
struct filter {
    bool active; /* whoever narrows the filter sets this, and where they apply the next three */
    bool hides_blocks;           /* of the processes that it admits */
    bool narrows_heaps;          /* and this, unless each process is wholly in or out */
    const char *block_option;    /* names a condition that no CPU sample can pass */
    const char *lifetime_option; /* names one that can judge a block only once it has ended */
    struct bounds time_us, lifetime_us, block_bytes;
    struct bounds live_us; /* unless it is empty, blocks must be live throughout it */
    unsigned heaps;        /* a bit for each; 0 for all */
    bool only_running;     /* the processes that did not end before their run did */
    bool mapped;           /* the program's mappings count as the blocks, and no heap's do */
    enum site_rule site;   /* while it is unchosen, the innermost */
    struct pattern *patterns[PATTERN_KINDS];
};

/* One that lets everything through. */
struct filter *filter_create(void);
void filter_destroy(struct filter *filter);
/* `text` must outlive the filter. */
void filter_add_pattern(struct filter *filter, enum pattern_kind kind, const char *text);

/* The rest is for the analysis. */

enum { FILTER_FOCUS = 1, FILTER_IGNORE = 2, FILTER_HIDE = 4 };

struct frame_names;

/* Which of those three a frame matches. */
unsigned filter_match_frame(const struct filter *filter, const struct frame_names *frame);
bool filter_looks_at_frames(const struct filter *filter);
/* `matches` is the union over a stack's frames. */
bool filter_admits_stack(const struct filter *filter, unsigned matches);

bool filter_admits_process(const struct filter *filter, uint64_t pid);
bool filter_admits_time(const struct filter *filter, uint64_t time_us);
bool filter_admits_thread(const struct filter *filter, uint64_t id, const char *name);
/* By size, heap, type and labels. */
bool filter_admits_block(const struct filter *filter, const struct memgc_trace_allocation *block,
                         unsigned word_bytes);
/* `end_us` is the end of the trace for a block that never died. */
bool filter_admits_life(const struct filter *filter, uint64_t born_us, uint64_t end_us, bool died);

#endif
