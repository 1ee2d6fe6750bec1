#include "tools/recorder/flight/flight.h"

#include "tools/recorder/flight/window.h"
#include "tools/recorder/workers.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* Room for the packet that makes the file full, and the one that has been begun by then. */
    MARGIN_BYTES = 36 * 1024,
    /* How much of the file one step reads. That takes about a millisecond. */
    STEP_BYTES = 64 * 1024,
    /* With fewer blocks than this, stacks fill the file, and a lower rate would not help. */
    FEWEST_BLOCKS = 64,
    /* Freeing a file of this size, and its window, is worth handing to another worker. */
    LARGE_BYTES = 4 * 1024 * 1024,
};

struct flight {
    struct recording *recording;
    struct lock_holder *locks;
    uint64_t full_bytes;
    uint64_t due_bytes; /* there is work to do once the file is larger */

    /* The draft's writer goes on as the recording's, so it finds its file through one of these
     * pointers, which is then redirected. Successive drafts use the two in turn. */
    struct output_file *destinations[2];
    unsigned replacements;

    /* The rest is of the replacement that is under way, if `window` is not NULL. */
    struct flight_window *window;
    uint64_t surveyed_bytes;
    /* The present pass has read up to `offset`. It began when the file had `began_bytes`, and must
     * end before the file has grown by `allowed_bytes`. */
    uint64_t offset, began_bytes, allowed_bytes;
    struct memgc_trace_writer *writer; /* NULL during the survey */
    struct window_choice choice;
    bool overflows; /* the copy is larger than --max-size allows, and cannot be made smaller */
    struct output_file draft;
    struct lock_holder draft_locks;
};

bool flight_can_replace(const struct output_file *file)
{
    char *path = file->regular ? realpath(file->path, NULL) : NULL;
    bool can = path && access(path, R_OK) == 0 && access(dirname(path), W_OK) == 0;
    free(path);
    return can;
}

/* The most that live blocks may take. If they filled the file, each copy would at once be followed
 * by another. */
static uint64_t most_kept_bytes(const struct flight *flight)
{
    return flight->full_bytes / 4 * 3;
}

static void plan_next(struct flight *flight, uint64_t bytes)
{
    uint64_t halfway = bytes / 2 + flight->full_bytes / 2;
    flight->due_bytes = MIN(MAX(most_kept_bytes(flight), halfway), flight->full_bytes);
}

struct flight *flight_create(struct recording *recording, struct lock_holder *locks,
                             uint64_t max_bytes)
{
    struct flight *flight = must_alloc(1, sizeof *flight);
    flight->recording = recording;
    flight->locks = locks;
    flight->full_bytes = max_bytes - MARGIN_BYTES;
    plan_next(flight, 0);
    return flight;
}

/* During a pass the file may grow by one part in `share` of the room that is left, so that there is
 * always room for another pass. */
static void begin_pass(struct flight *flight, unsigned share)
{
    flight->offset = 0;
    flight->began_bytes = flight->recording->file.bytes;
    flight->allowed_bytes =
        (flight->full_bytes - MIN(flight->began_bytes, flight->full_bytes)) / share;
}

struct own_path {
    char text[sizeof "/proc/self/fd/-2147483648"];
};

/* The kernel knows where the file is now, even if it has been moved. */
static struct own_path path_of(const struct output_file *file)
{
    struct own_path path;
    sprintf(path.text, "/proc/self/fd/%d", file->descriptor);
    return path;
}

static int open_draft(struct flight *flight)
{
    static atomic_uint serial;
    const struct output_file *file = &flight->recording->file;
    char path[PATH_MAX];
    struct stat status;
    if (!realpath(path_of(file).text, path) || fstat(file->descriptor, &status) != 0)
        return -errno;
    char *name = must_format("%s/" TRACE_DRAFT_PREFIX "%d-%u", dirname(path), getpid(), serial++);
    int error = memgc_file_open(&flight->draft, name, O_EXCL);
    free(name);
    if (!error)
        fchmod(flight->draft.descriptor, status.st_mode);
    return error;
}

static int append(void *context, const void *packet, size_t bytes)
{
    return memgc_file_append(*(struct output_file **)context, packet, bytes);
}

static struct output_file **draft_destination(struct flight *flight)
{
    return &flight->destinations[flight->replacements % 2];
}

static int begin_copy(struct flight *flight)
{
    int error = flight->writer ? memgc_file_empty(&flight->draft) : open_draft(flight);
    if (error)
        return error;
    memgc_trace_writer_destroy(flight->writer);
    *draft_destination(flight) = &flight->draft;
    if (memgc_trace_writer_create(append, draft_destination(flight), &flight->writer) != 0)
        must(NULL);
    window_begin_copy(flight->window, &flight->choice, flight->writer);
    begin_pass(flight, 2);
    return 0;
}

/* If the copy is too large, begins one that keeps less: of the recent past, and then of the
 * samples.
 */
static int check_size(struct flight *flight)
{
    struct window_choice *choice = &flight->choice;
    uint64_t limit =
        choice->recent_share > 0 ? flight->full_bytes / 8 * 5 : most_kept_bytes(flight);
    flight->overflows = flight->draft.bytes > limit;
    if (!flight->overflows)
        return 0;
    if (choice->recent_share > 0)
        choice->recent_share = choice->recent_share > 0.25 ? 0.125 : 0;
    else if (window_kept_blocks(flight->window) + window_kept_mappings(flight->window) >=
             FEWEST_BLOCKS)
        choice->sample_share /= 2;
    else
        return 0;
    return begin_copy(flight);
}

struct old_file {
    struct task task; /* first, so that each pointer converts to the other */
    struct flight_window *window;
    int descriptor;
};

static enum turn_outcome free_old_file(struct task *task)
{
    struct old_file *old = (struct old_file *)task;
    window_destroy(old->window);
    close(old->descriptor);
    free(old);
    return TURN_LAST;
}

/* The last close of a file that has no name frees its pages, which takes 0.3 s for a gigabyte. */
static void discard_old_file(struct flight *flight, const struct output_file *file)
{
    struct old_file *old = must_alloc(1, sizeof *old);
    *old = (struct old_file){{.turn = free_old_file}, flight->window, file->descriptor};
    flight->window = NULL;
    flight->writer = NULL;
    if (file->bytes >= LARGE_BYTES)
        workers_wake(&old->task);
    else
        free_old_file(&old->task);
}

/* An exchange is tried first, since ext4 flushes a file that is renamed over another.
 */
static int put_in_place(const struct output_file *draft, const struct output_file *file)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (!realpath(path_of(draft).text, from) || !realpath(path_of(file).text, to))
        return -errno;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_EXCHANGE) != 0)
        return rename(from, to) == 0 ? 0 : -errno;
    unlink(from);
    return 0;
}

static void switch_encoder(struct flight *flight)
{
    struct encoder *encoder = &flight->recording->encoder;
    memgc_trace_writer_destroy(encoder->writer);
    encoder->writer = flight->writer;
    memgc_encoder_renumber(encoder, window_kept_blocks(flight->window), window_renumber,
                           flight->window);
    if (flight->choice.sample_share < 1) {
        memgc_encoder_thin(encoder, flight->choice.sample_share);
        memgc_encoder_notice(encoder, "the live blocks alone do not fit in --max-size, so the "
                                      "trace's sampling rate has been lowered");
    }
    if (flight->overflows) {
        flight->full_bytes = 2 * flight->draft.bytes;
        memgc_encoder_notice(encoder, "the trace exceeds --max-size, which cannot hold even a few "
                                      "of this program's stacks");
    }
}

static int replace_file(struct flight *flight, int input)
{
    struct recording *recording = flight->recording;
    int error = memgc_recording_flush(recording);
    if (error || (error = window_advance(flight->window, input, recording->file.bytes)) ||
        (error = memgc_trace_flush(flight->writer)) ||
        (error = put_in_place(&flight->draft, &recording->file)))
        return error;

    struct output_file old = recording->file;
    recording->file = flight->draft;
    memcpy(recording->file.path, old.path, sizeof old.path);
    *draft_destination(flight) = &recording->file;
    flight->replacements++;
    lock_holder_release(flight->locks);
    *flight->locks = flight->draft_locks;
    flight->draft_locks = (struct lock_holder){0};

    switch_encoder(flight);
    plan_next(flight, recording->file.bytes);
    discard_old_file(flight, &old);
    return 0;
}

/* Reads a little more of the file, and then does whatever comes next. */
static int step(struct flight *flight)
{
    const struct output_file *file = &flight->recording->file;
    bool surveyed_part = flight->offset < flight->surveyed_bytes;
    flight->offset =
        MIN(flight->offset + STEP_BYTES, surveyed_part ? flight->surveyed_bytes : file->bytes);
    int input = open(path_of(file).text, O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return -errno;
    int error = window_advance(flight->window, input, flight->offset);
    if (!error && !surveyed_part && flight->offset == file->bytes)
        error = replace_file(flight, input);
    close(input);
    if (error || !surveyed_part)
        return error;

    bool at_end = flight->offset == flight->surveyed_bytes;
    if (!flight->writer)
        return at_end ? begin_copy(flight) : 0;
    error = at_end ? memgc_trace_flush(flight->writer) : 0;
    return error ? error : check_size(flight);
}

static bool is_behind(const struct flight *flight)
{
    uint64_t bytes = flight->recording->file.bytes, grown = bytes - flight->began_bytes;
    return grown >= flight->allowed_bytes ||
           (double)flight->offset / (double)bytes < (double)grown / (double)flight->allowed_bytes;
}

static void work(struct flight *flight, bool ahead)
{
    struct recording *recording = flight->recording;
    int error = recording->encoder.error;
    if (!error && !flight->window) {
        error = memgc_recording_flush(recording);
        flight->window = window_create();
        flight->surveyed_bytes = recording->file.bytes;
        flight->choice = (struct window_choice){.recent_share = 0.5, .sample_share = 1};
        begin_pass(flight, 3);
    }
    if (!error)
        error = lock_holder_reopen_file(&flight->draft_locks, &flight->draft);
    for (; !error && flight->window && (ahead || is_behind(flight)); ahead = false)
        error = step(flight);
    if (error)
        recording->encoder.error = error;
    else if (flight->window)
        flight->due_bytes = recording->file.bytes;
}

void flight_keep_pace(struct flight *flight)
{
    if (flight->recording->file.bytes > flight->due_bytes)
        work(flight, false);
}

bool flight_work_ahead(struct flight *flight)
{
    if (flight->window)
        work(flight, true);
    else
        flight_keep_pace(flight);
    if (flight->writer)
        lock_holder_close_file(&flight->draft_locks, &flight->draft, 0);
    return flight->window || flight->recording->encoder.error;
}

void flight_destroy(struct flight *flight)
{
    if (flight && flight->writer) {
        lock_holder_reopen_file(&flight->draft_locks, &flight->draft);
        lock_holder_release(&flight->draft_locks);
        memgc_trace_writer_destroy(flight->writer);
        unlink(flight->draft.path);
        memgc_file_close(&flight->draft);
    }
    if (flight && flight->window)
        window_destroy(flight->window);
    free(flight);
}
