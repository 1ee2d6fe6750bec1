/* Follows an analysis, and keeps what rows do not tell: when things happened.
 *
 * Times are on the one clock of processes.h, and a process counts only while it lives.
 */
#ifndef TOOLS_ANALYSIS_HISTORY_H
#define TOOLS_ANALYSIS_HISTORY_H

#include "tools/analysis/cells.h"
#include "tools/analysis/rss/account.h"

enum { TIMELINE_POINTS = 1024 };

/* Add a pause's kind to any of the last three. A pause counts where it began. */
enum track {
    TRACK_LIVE,
    TRACK_RSS,
    TRACK_PAUSES,
    TRACK_PAUSED_NS = TRACK_PAUSES + PAUSE_KINDS,
    TRACK_LONGEST_NS = TRACK_PAUSED_NS + PAUSE_KINDS,
    TRACK_COUNT = TRACK_LONGEST_NS + PAUSE_KINDS,
};

struct timeline {
    uint64_t end_us;
    struct series tracks[TRACK_COUNT];
};

struct history_file {
    const struct process *process; /* lasts as long as the analysis */
    double rate;
    uint64_t start_us; /* since the epoch */
    uint64_t window_us;
    int64_t filter_shift_us; /* from a time on the one clock to the same as a filter has it */
    uint64_t peak_us;
};

struct history {
    struct history_file *files;
    size_t file_count;
    struct timeline timeline; /* the sum over the files; its tracks are equally long */
    struct cells cells;

    const struct analysis *analysis;
    size_t file_capacity;
    struct timeline file_timeline;
    struct rss_account rss;
    uint64_t rss_read_us;
    /* For each half, the ended blocks that were live at one peak, which may yet be outdone. */
    struct peak_blocks {
        uint64_t instant;
        struct peak_block {
            struct weight weight;
            uint64_t born_us;
            uint32_t row;
            stack_id stack;
        } * items;
        size_t count, capacity;
    } peak_blocks[PEAK_HALVES];
};

/* Call it before the analysis reads. */
struct history *history_create(struct analysis *analysis);
/* Call it once the analysis has read, whatever came of that. */
void history_finish(struct history *history);
void history_destroy(struct history *history);

#endif
