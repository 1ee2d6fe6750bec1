/* The flight recorder: keeps a recording's file within a size, for as long as the program runs.
 *
 * When the file is full, its recent part and every older block that is still live are copied to a
 * new file, which then takes its name. So the name always stands for a valid trace. Meanwhile the
 * program's messages wait in a backlog, so that the program does not have to.
 */
#ifndef TOOLS_RECORDER_FLIGHT_H
#define TOOLS_RECORDER_FLIGHT_H

#include "encoder/recording.h"

#include <memgc/trace.h>

enum { FLIGHT_LEAST_BYTES = 64 * 1024 };

struct flight {
    struct recording *recording;
    pool_consumer *encode;
    void *encode_context;
    uint64_t full_bytes;

    /* Each message is a word for its lane, its own words and a word of zeros. */
    uint64_t *backlog;
    size_t backlog_start, backlog_end, backlog_capacity;
};

/* Whether a new file can take this one's place. */
bool flight_can_replace(const struct output_file *file);

void flight_start(struct flight *flight, struct recording *recording, uint64_t max_bytes,
                  pool_consumer *encode, void *context);
/* Passes the committed messages to `encode`, making room in the file as need be. */
void flight_drain(struct flight *flight);
void flight_clear(struct flight *flight);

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
