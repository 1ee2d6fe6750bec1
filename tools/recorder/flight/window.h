/* Copies the recent part of a trace, and every older block that was still live when that began.
 *
 * It takes two passes, each in as many steps as the caller likes: a survey of the trace as it
 * stands, and a copy. The copy may go on into what has been added since, all of which counts as
 * recent.
 */
#ifndef TOOLS_RECORDER_FLIGHT_WINDOW_H
#define TOOLS_RECORDER_FLIGHT_WINDOW_H

#include <memgc/trace.h>

struct window_choice {
    double recent_share; /* of the surveyed events since the trace's last window began */
    double sample_share; /* the chance of each sample to be kept; it scales the rate */
};

/* Begins the survey. */
struct flight_window *window_create(void);
/* Ends the present pass, and begins a copy to a new writer. There may be several. */
void window_begin_copy(struct flight_window *window, const struct window_choice *choice,
                       struct memgc_trace_writer *writer);
/* Takes the pass up to an offset in the trace. Returns 0 or -errno. */
int window_advance(struct flight_window *window, int descriptor, uint64_t offset);
void window_destroy(struct flight_window *window);

/* These describe the last copy. */
uint64_t window_kept_blocks(const struct flight_window *window);
uint64_t window_kept_mappings(const struct flight_window *window);
/* An encoder_renumberer, whose context is the window. */
bool window_renumber(const void *context, uint64_t *block);

#endif
