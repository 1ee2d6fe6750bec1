/* The sites of a trace, or the callers of one of them, as lines of text. */
#ifndef TOOLS_COMMANDS_TOP_ROWS_H
#define TOOLS_COMMANDS_TOP_ROWS_H

#include "tools/commands/top/watch.h"

/* For an option's table, in the order of enum column. */
#define COLUMN_CHOICES "live|rate|allocated|promoted"

enum column { COLUMN_LIVE, COLUMN_RATE, COLUMN_ALLOCATED, COLUMN_PROMOTED, COLUMN_COUNT };

struct entry {
    frame_id frame;
    struct weight live;
    double values[COLUMN_COUNT];
};

struct table {
    const struct analysis *analysis;
    struct entry *entries; /* largest first; the caller frees them */
    size_t count;
    enum column sort;
    bool of_callers;
};

/* `trail` is a site and then its callers, outwards. The table has the frames that come next. */
struct table table_make(const struct watch *watch, const frame_id *trail, size_t trail_length,
                        enum column sort);

/* Each returns a new string, safe for a terminal. Columns are left out to suit `width`. */
char *table_heading(const struct table *table, int width);
char *table_line(const struct table *table, size_t index, int width);

#endif
