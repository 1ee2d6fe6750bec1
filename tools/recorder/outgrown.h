/* The large, long-lived blocks that died before a flight recorder's window.
 *
 * Of an array that keeps doubling only the latest block is live, and that alone looks like any
 * other. So a copy tells of the earlier ones in FACT_OUTGROWN.
 */
#ifndef TOOLS_RECORDER_OUTGROWN_H
#define TOOLS_RECORDER_OUTGROWN_H

#include "base/word_table.h"

#include <memgc/trace.h>

enum { OUTGROWN_BLOCKS = 32 };

/* Zeros are an empty one. */
struct outgrown {
    struct word_table words, born_us; /* of the large blocks that are live, by number */
    struct outgrown_block {
        uint64_t words, born_us, died_us;
    } blocks[OUTGROWN_BLOCKS];
};

/* Takes in each event of the old trace. Both return 0 or -errno. */
int outgrown_survey(struct outgrown *outgrown, const struct memgc_trace_event *event);
/* Writes a fact for each block that had died by `window_us`. */
int outgrown_write(const struct outgrown *outgrown, uint64_t window_us,
                   struct memgc_trace_writer *writer);
void outgrown_clear(struct outgrown *outgrown);

#endif
