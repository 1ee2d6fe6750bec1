/* Copies the recent part of a trace, and every older block that was still live when that began. */
#ifndef TOOLS_RECORDER_WINDOW_H
#define TOOLS_RECORDER_WINDOW_H

#include <memgc/trace.h>

struct window;

struct window_choice {
    double recent_share; /* of the events since the trace's last window began */
    double sample_share; /* the chance of each sample to be kept; it scales the rate */
};

/* Reads a trace, which must not grow while the window is open. `keep_up` is called every few
 * milliseconds while this or window_copy() works. Both return 0 or -errno. */
int window_open(const char *path, void (*keep_up)(void *context), void *context,
                struct window **out);
/* Writes to a new writer, and flushes it. It may be called again with another choice. */
int window_copy(struct window *window, const struct window_choice *choice,
                struct memgc_trace_writer *writer);
void window_close(struct window *window);

/* These describe the last copy. */
uint64_t window_kept_blocks(const struct window *window);
/* An encoder_renumberer, whose context is the window. */
bool window_renumber(const void *context, uint64_t *block);

#endif
