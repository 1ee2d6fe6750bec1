/* Copies of the types, threads and labels of rows, for a sum that outlives its sources. */
#ifndef TOOLS_ANALYSIS_LIVE_ROW_TAGS_H
#define TOOLS_ANALYSIS_LIVE_ROW_TAGS_H

#include "tools/analysis/analysis.h"

/* Zeros are an empty one. */
struct row_tags {
    struct interner texts;
    struct interner threads;
    struct interner label_sets;
};

/* Both take a thread by its name alone, and a row with no thread to have no tags at all. */

/* The same for equal tags, whatever analysis they are from. */
uint64_t row_tags_hash(const struct row *row);
/* A row that has only the tags of `row`. They last as long as `tags`. */
struct row row_tags_copy(struct row_tags *tags, const struct row *row);

void row_tags_free(struct row_tags *tags);

#endif
