#include "tools/input/trace_file.h"

#include "base/clock.h"
#include "tools/input/byte_stream.h"
#include "tools/support/memory.h"
#include "trace/locks.h"
#include "trace/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The clock is read once in so many events, and progress is reported no more often than this. */
enum { EVENTS_PER_LOOK = 4096, PROGRESS_DELAY_NS = 500000000, PROGRESS_PERIOD_NS = 100000000 };

struct trace_file {
    char *name;
    const struct trace_listener *listener;
    enum trace_file_mode mode;
    struct byte_stream *stream;
    struct memgc_trace_reader *reader;
    bool being_recorded; /* when it was opened */
    int status;          /* of the last read */
    uint64_t events;
    uint64_t next_progress_ns;
};

bool trace_is_at(const char *path)
{
    struct stat status;
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    uint32_t magic;
    struct byte_stream *stream = byte_stream_create(fd, false);
    bool found =
        byte_stream_read(stream, &magic, sizeof magic) == sizeof magic && magic == PACKET_MAGIC;
    byte_stream_destroy(stream);
    return found;
}

static void ignore_problem(void *context, bool is_error, const char *message)
{
    (void)context, (void)is_error, (void)message;
}

const struct trace_listener trace_no_listener = {.problem = ignore_problem};

void trace_files_allow_many(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

enum severity { WARNING, ERROR };

__attribute__((format(printf, 3, 4))) static void
tell(const struct trace_listener *listener, enum severity severity, const char *format, ...)
{
    char message[BUFSIZ];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    listener->problem(listener->context, severity == ERROR, message);
}

static int open_input(const char *path, const struct trace_listener *listener)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        tell(listener, ERROR, "cannot open %s: %m", path);
    else if (S_ISDIR(status.st_mode))
        tell(listener, ERROR, "%s: it is a directory, and holds no trace", path);
    else if (isatty(fd))
        tell(listener, ERROR, "%s: it is a terminal, not a trace", path);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

struct trace_file *trace_file_open(const char *path, enum trace_file_mode mode,
                                   const struct trace_listener *listener)
{
    int fd = open_input(path, listener);
    if (fd < 0)
        return NULL;
    struct trace_file *file = must_alloc(1, sizeof *file);
    file->name = must_strdup(strcmp(path, "-") == 0 ? "standard input" : path);
    file->listener = listener;
    file->mode = mode;
    file->stream = byte_stream_create(fd, mode == TRACE_FILE_FOLLOW);
    file->being_recorded = byte_stream_size(file->stream) > 0 && trace_is_being_recorded(path);
    file->next_progress_ns = monotonic_ns() + PROGRESS_DELAY_NS;
    if (memgc_trace_reader_create(byte_stream_read, file->stream, &file->reader) != 0)
        must(NULL);
    return file;
}

static void report_progress(struct trace_file *file)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns < file->next_progress_ns || !file->listener->progress)
        return;
    file->next_progress_ns = now_ns + PROGRESS_PERIOD_NS;
    file->listener->progress(file->listener->context, file->name,
                             (double)byte_stream_position(file->stream),
                             (double)byte_stream_size(file->stream));
}

const struct memgc_trace_event *trace_file_next(struct trace_file *file)
{
    const struct memgc_trace_event *event;
    file->status = memgc_trace_read(file->reader, &event);
    if (file->status != 1)
        return NULL;
    if (++file->events % EVENTS_PER_LOOK == 0 && file->mode == TRACE_FILE_WHOLE)
        report_progress(file);
    return event;
}

bool trace_file_may_grow(const struct trace_file *file)
{
    return file->status == -EAGAIN && file->mode == TRACE_FILE_FOLLOW;
}

void trace_file_stop_following(struct trace_file *file)
{
    file->mode = TRACE_FILE_QUIET;
    file->being_recorded = false;
    byte_stream_stop_following(file->stream);
}

bool trace_file_is_whole(const struct trace_file *file)
{
    return file->status == 0 && !byte_stream_is_cut(file->stream);
}

static enum trace_outcome explain(const struct trace_file *file)
{
    if (file->status == 0 && byte_stream_is_cut(file->stream))
        tell(file->listener, WARNING, "%s: its compressed data is cut short; read up to the cut",
             file->name);
    if (file->status >= 0 || trace_file_may_grow(file))
        return TRACE_READ;

    const char *problem = memgc_trace_reader_problem(file->reader);
    if (file->status == -EAGAIN)
        problem = "it is a pipe that does not block";
    if (file->status == -EIO && byte_stream_problem(file->stream))
        problem = byte_stream_problem(file->stream);
    if (file->status == -ENODATA && file->events == 0 && byte_stream_is_cut(file->stream))
        problem = "its compressed data is cut short, before anything can be read";

    if (file->events > 0 && file->status == -ENODATA) {
        if (file->being_recorded)
            tell(file->listener, WARNING, "%s: it is still being recorded; read as far as it goes",
                 file->name);
        else
            tell(file->listener, WARNING, "%s: %s; read up to the cut", file->name, problem);
        return TRACE_READ;
    }
    if (file->events > 0) {
        tell(file->listener, ERROR, "%s: %s; what came before it is kept", file->name, problem);
        return TRACE_DAMAGED;
    }
    if (file->status == -ENOTSUP && byte_stream_core_advice(file->stream))
        tell(file->listener, ERROR, "%s: %s", file->name, byte_stream_core_advice(file->stream));
    else if (file->status == -ENOTSUP && byte_stream_kind(file->stream))
        tell(file->listener, ERROR, "%s: it is %s, not a memtrace or memgc trace", file->name,
             byte_stream_kind(file->stream));
    else
        tell(file->listener, ERROR, "%s: %s", file->name, problem);
    return TRACE_UNREADABLE;
}

enum trace_outcome trace_file_close(struct trace_file *file)
{
    if (file->listener->progress)
        file->listener->progress(file->listener->context, NULL, 0, 0);
    uint64_t foreign = memgc_trace_reader_foreign_packets(file->reader);
    if (foreign > 0)
        tell(file->listener, WARNING,
             "%s: passed over %" PRIu64 " packet%s that another process wrote", file->name, foreign,
             foreign == 1 ? "" : "s");
    enum trace_outcome outcome = explain(file);
    memgc_trace_reader_destroy(file->reader);
    byte_stream_destroy(file->stream);
    free(file->name);
    free(file);
    return outcome;
}
