/* The large, long-lived blocks that died before a flight recorder's window.
 *
 * An array that keeps doubling has only its latest block live, and one block shows no growth. So a
 * copy lists the earlier ones in FACT_OUTGROWN facts, from which the leak check can see the
 * pattern.
 */
#ifndef TOOLS_RECORDER_FLIGHT_REPLACED_ARRAYS_H
#define TOOLS_RECORDER_FLIGHT_REPLACED_ARRAYS_H

#include "base/word_table.h"

#include <memgc/trace.h>

enum { REPLACED_ARRAYS_KEPT = 32 };

/* Zeros are an empty one. */
struct replaced_arrays {
    struct word_table words, born_us; /* of the large blocks that are live, by number */
    struct replaced_array {
        uint64_t words, born_us, died_us;
    } blocks[REPLACED_ARRAYS_KEPT];
};

/* Takes in each event of the old trace. Both return 0 or -errno. */
int replaced_arrays_survey(struct replaced_arrays *replaced, const struct memgc_trace_event *event);
/* Writes a fact for each block that had died by `window_us`. */
int replaced_arrays_write(const struct replaced_arrays *replaced, uint64_t window_us,
                          struct memgc_trace_writer *writer);
void replaced_arrays_clear(struct replaced_arrays *replaced);

#endif
