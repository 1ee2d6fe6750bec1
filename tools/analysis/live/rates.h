/* How fast the totals of a trace rise while it is still being read, in all and by frame. */
#ifndef TOOLS_ANALYSIS_LIVE_RATES_H
#define TOOLS_ANALYSIS_LIVE_RATES_H

#include "tools/analysis/analysis.h"

/* The totals at one moment. */
struct rate_mark {
    uint64_t time_us;
    struct summary summary;
    double *row_bytes; /* allocated, for the rows that there were */
    size_t row_count;
};

/* Set the first two members, and zero the rest. A rate is the rise from `older` to now. */
struct rates {
    const struct analysis *analysis;
    uint64_t now_us; /* since the trace began; the owner moves it on, even while nothing happens */
    struct rate_mark older;
    struct rate_mark newer;
};

/* Call it often, to keep the rates to the last two to four seconds. */
void rates_mark(struct rates *rates);
/* Frees the marks, which makes the rates those of the whole trace. */
void rates_reset(struct rates *rates);
/* Follows a merge of the analysis's rows. `new_rows` has an entry for each old one. */
void rates_renumber(struct rates *rates, const uint32_t *new_rows);
double rates_bytes_per_second(const struct rates *rates, enum measure measure);
double rates_paused_share(const struct rates *rates);

/* growth_scan.h fills in COLUMN_GROWTH. */
enum column {
    COLUMN_LIVE,
    COLUMN_GROWTH,
    COLUMN_RATE,
    COLUMN_ALLOCATED,
    COLUMN_PROMOTED,
    COLUMN_COUNT
};

struct frame_figures {
    frame_id frame;
    struct weight live;
    double values[COLUMN_COUNT];
    bool is_suspect; /* otherwise any growth may or may not be a leak */
};

struct frame_table {
    const struct analysis *analysis;
    struct frame_figures *entries; /* largest first; the caller frees them */
    size_t count;
    enum column sort;
    bool of_callers;
};

/* `call_path` is a site and then its callers, outwards. The table has the frames that come next. */
struct frame_table rates_by_frame(const struct rates *rates, const frame_id *call_path,
                                  size_t call_path_length, enum column sort);
void frame_table_sort(struct frame_table *table);

#endif
