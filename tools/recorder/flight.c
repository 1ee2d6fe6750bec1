#include "tools/recorder/flight.h"

#include "tools/support/memory.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* The file is found to be full after a packet has gone out, with the next one begun. */
    MARGIN_BYTES = 36 * 1024,
    /* With a backlog of this size the pool is left to fill, which makes the program wait. */
    MAX_BACKLOG_WORDS = 24 * 1024 * 1024 / sizeof(uint64_t),
    /* With fewer blocks than this, it is not they that fill the file. */
    FEWEST_BLOCKS = 64,
};

bool flight_can_replace(const struct output_file *file)
{
    char *path = file->regular ? realpath(file->path, NULL) : NULL;
    bool can = path && access(path, R_OK) == 0 && access(dirname(path), W_OK) == 0;
    free(path);
    return can;
}

void flight_start(struct flight *flight, struct recording *recording, uint64_t max_bytes,
                  pool_consumer *encode, void *context)
{
    *flight = (struct flight){.recording = recording,
                              .encode = encode,
                              .encode_context = context,
                              .full_bytes = max_bytes - MARGIN_BYTES};
}

void flight_clear(struct flight *flight)
{
    free(flight->backlog);
}

static bool is_full(const struct flight *flight)
{
    return flight->recording->file.bytes > flight->full_bytes && !flight->recording->encoder.error;
}

static void postpone(void *context, unsigned lane, struct pool_header *message)
{
    struct flight *flight = context;
    size_t words = message->bytes / sizeof(uint64_t) + 1;
    flight->backlog = must_grow(flight->backlog, &flight->backlog_capacity,
                                flight->backlog_end + 1 + words, sizeof(uint64_t));
    flight->backlog[flight->backlog_end++] = lane;
    memcpy(flight->backlog + flight->backlog_end, message, words * sizeof(uint64_t));
    flight->backlog_end += words;
}

static void consume(void *context, unsigned lane, struct pool_header *message)
{
    struct flight *flight = context;
    if (is_full(flight))
        postpone(flight, lane, message);
    else
        flight->encode(flight->encode_context, lane, message);
}

static void keep_up(void *context)
{
    struct flight *flight = context;
    if (flight->backlog_end < MAX_BACKLOG_WORDS)
        memgc_pool_read(&flight->recording->reader, postpone, flight);
}

static void catch_up(struct flight *flight)
{
    while (flight->backlog_start < flight->backlog_end && !is_full(flight)) {
        uint64_t *entry = flight->backlog + flight->backlog_start;
        struct pool_header *message = (struct pool_header *)(entry + 1);
        flight->backlog_start += message->bytes / sizeof(uint64_t) + 2;
        flight->encode(flight->encode_context, entry[0], message);
    }
    if (flight->backlog_start * 2 >= flight->backlog_end && flight->backlog_start > 0) {
        flight->backlog_end -= flight->backlog_start;
        memmove(flight->backlog, flight->backlog + flight->backlog_start,
                flight->backlog_end * sizeof(uint64_t));
        flight->backlog_start = 0;
    }
}

/* Keeps less and less until a quarter of the room is free, so that copying stays a bounded share of
 * the work: first less of the recent past, then fewer of the samples. */
static int copy_what_fits(struct flight *flight, struct window *window,
                          struct window_choice *choice)
{
    *choice = (struct window_choice){.recent_share = 0.5, .sample_share = 1};
    for (;;) {
        int error = memgc_recording_new_output(flight->recording);
        if (!error)
            error = window_copy(window, choice, flight->recording->encoder.writer);
        uint64_t bytes = flight->recording->file.bytes;
        if (error || bytes <= flight->full_bytes / 4 * 3)
            return error;
        if (choice->recent_share > 0) {
            choice->recent_share = choice->recent_share > 0.25 ? 0.125 : 0;
        } else if (window_kept_blocks(window) >= FEWEST_BLOCKS) {
            choice->sample_share /= 2;
        } else {
            flight->full_bytes = 2 * bytes;
            memgc_encoder_notice(&flight->recording->encoder,
                                 "the trace exceeds --max-size, which cannot hold even a few of "
                                 "this program's stacks");
            return 0;
        }
    }
}

/* Fills the recording's new file from the trace at `path`. */
static int refill(void *context, const char *path)
{
    struct flight *flight = context;
    struct encoder *encoder = &flight->recording->encoder;
    struct window *window;
    struct window_choice choice;
    int error = window_open(path, keep_up, flight, &window);
    if (error)
        return error;
    error = copy_what_fits(flight, window, &choice);
    if (!error)
        memgc_encoder_renumber(encoder, window_kept_blocks(window), window_renumber, window);
    if (!error && choice.sample_share < 1) {
        memgc_encoder_thin(encoder, choice.sample_share);
        memgc_encoder_notice(encoder, "the live blocks alone do not fit in --max-size, so the "
                                      "trace's sampling rate has been lowered");
    }
    window_close(window);
    return error;
}

void flight_drain(struct flight *flight)
{
    struct recording *recording = flight->recording;
    memgc_pool_read(&recording->reader, consume, flight);
    while (is_full(flight)) {
        memgc_recording_replace_file(recording, refill, flight);
        catch_up(flight);
        /* If the program fills each new file at once, this loop never ends, so it must tick too.
         * The writer raises a time of 0 to that of the last event. */
        if (is_full(flight))
            memgc_recording_tick(recording, 0);
    }
}
