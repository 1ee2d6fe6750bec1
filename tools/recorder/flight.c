#include "tools/recorder/flight.h"

#include "tools/recorder/window.h"
#include "tools/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* The file is found to be full after a packet has gone out, with the next one begun. */
    MARGIN_BYTES = 36 * 1024,
    /* Beyond this, the program waits. */
    MAX_BACKLOG_WORDS = 24 * 1024 * 1024 / sizeof(uint64_t),
    /* With fewer blocks than this, it is not they that fill the file. */
    FEWEST_BLOCKS = 64,
};

bool flight_can_replace(const struct trace_file *file)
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
    geometric_start(&flight->thinner, 1, 0);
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

static uint64_t thin(void *context, uint64_t samples)
{
    return geometric_take(context, samples);
}

/* Replaces the recording's writer, and copies the chosen part of the old trace to its file. */
static int copy_part(struct recording *recording, struct window *window,
                     const struct window_choice *choice)
{
    struct memgc_trace_writer **writer = &recording->encoder.writer;
    memgc_trace_writer_destroy(*writer);
    *writer = NULL;
    recording->file.bytes = 0;
    int error = memgc_file_empty(&recording->file);
    if (!error)
        error = memgc_trace_writer_create(memgc_file_append, &recording->file, writer);
    return error ? error : window_copy(window, choice, *writer);
}

/* Keeps less and less until a quarter of the room is free, so that copying stays a bounded share of
 * the work: first less of the recent past, then fewer of the samples. */
static int copy_what_fits(struct flight *flight, struct window *window,
                          struct window_choice *choice)
{
    *choice = (struct window_choice){.recent_share = 0.5, .sample_share = 1};
    for (;;) {
        int error = copy_part(flight->recording, window, choice);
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

static int renumber_blocks(struct encoder *encoder, const struct window *window)
{
    struct word_table blocks = {0};
    for (size_t i = 0; i < encoder->blocks.capacity; i++) {
        const struct word_entry *old = &encoder->blocks.entries[i];
        uint64_t number =
            old->key ? window_new_number(window, encoder_block_number(old->value)) : WINDOW_DROPPED;
        if (number != WINDOW_DROPPED &&
            !word_table_put(&blocks, old->key,
                            encoder_block(number, encoder_block_is_young(old->value)))) {
            word_table_clear(&blocks);
            return -ENOMEM;
        }
    }
    word_table_clear(&encoder->blocks);
    encoder->blocks = blocks;
    encoder->next_block = window_kept_blocks(window);
    return 0;
}

static void lower_rate(struct flight *flight, double share)
{
    struct encoder *encoder = &flight->recording->encoder;
    geometric_start(&flight->thinner, flight->thinner.rate * share, geometric_seed());
    encoder->thin = thin;
    encoder->thin_context = &flight->thinner;
    memgc_encoder_notice(encoder, "the live blocks alone do not fit in --max-size, so the trace's "
                                  "sampling rate has been lowered");
}

/* Fills the recording's new file from the trace at `path`. */
static int refill(struct flight *flight, const char *path)
{
    struct window *window;
    struct window_choice choice;
    int error = window_open(path, keep_up, flight, &window);
    if (error)
        return error;
    error = copy_what_fits(flight, window, &choice);
    if (!error)
        error = renumber_blocks(&flight->recording->encoder, window);
    if (!error && choice.sample_share < 1)
        lower_rate(flight, choice.sample_share);
    window_close(window);
    return error;
}

/* After a failure the old file stays, and the recording must end. */
static int replace_file(struct flight *flight, const char *path)
{
    struct recording *recording = flight->recording;
    struct trace_file old = recording->file;
    const char *name = strrchr(path, '/') + 1;
    /* Hidden, so that FILE* does not match it. */
    char *temporary = must_format("%.*s.memgc-%d", (int)(name - path), path, gettid());
    struct stat status;
    int error = memgc_file_open(&recording->file, temporary, O_EXCL);
    bool created = !error;
    if (!error && fstat(old.descriptor, &status) == 0)
        fchmod(recording->file.descriptor, status.st_mode);
    if (!error)
        error = refill(flight, path);
    if (!error && rename(temporary, path) != 0)
        error = -errno;

    if (error) {
        if (created)
            unlink(temporary);
        memgc_file_close(&recording->file);
        memgc_trace_writer_destroy(recording->encoder.writer);
        recording->encoder.writer = NULL;
        recording->file = old;
    } else {
        memcpy(recording->file.path, old.path, sizeof old.path);
        memgc_file_close(&old);
    }
    free(temporary);
    return error;
}

static int compact(struct flight *flight)
{
    int error = memgc_trace_flush(flight->recording->encoder.writer);
    if (error)
        return error;
    /* Where the file is now, since it may have been moved. */
    char *link = must_format("/proc/self/fd/%d", flight->recording->file.descriptor);
    char *path = realpath(link, NULL);
    error = path ? replace_file(flight, path) : -errno;
    free(link);
    free(path);
    return error;
}

void flight_drain(struct flight *flight)
{
    struct recording *recording = flight->recording;
    memgc_pool_read(&recording->reader, consume, flight);
    while (is_full(flight)) {
        int error = compact(flight);
        if (error)
            recording->encoder.error = error;
        catch_up(flight);
        /* A program that outruns us keeps us here. The tick takes the last message's time. */
        if (is_full(flight))
            memgc_recording_tick(recording, 0);
    }
}
