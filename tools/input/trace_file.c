#include "tools/input/trace_file.h"

#include "tools/input/byte_stream.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/units.h"
#include "trace/locks.h"
#include "trace/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The clock is read once in so many events, and progress is shown no more often than this. */
enum { EVENTS_PER_LOOK = 4096, PROGRESS_DELAY_MS = 500, PROGRESS_PERIOD_MS = 100 };

struct trace_file {
    char *name;
    enum trace_file_mode mode;
    struct source *source;
    struct memgc_trace_reader *reader;
    bool being_recorded; /* when it was opened */
    int status;          /* of the last read */
    uint64_t events;
    uint64_t next_progress_ms;
};

bool trace_is_being_recorded(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = trace_lock_has_writer(fd);
    close(fd);
    return locked;
}

bool trace_is_at(const char *path)
{
    struct stat status;
    int fd =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    uint32_t magic;
    struct source *source = source_create(fd, false);
    bool found = source_read(source, &magic, sizeof magic) == sizeof magic && magic == PACKET_MAGIC;
    source_destroy(source);
    return found;
}

static uint64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static int open_input(const char *path)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        cli_error("cannot open %s: %m", path);
    else if (S_ISDIR(status.st_mode))
        cli_error("%s: it is a directory, not a trace", path);
    else if (isatty(fd))
        cli_error("%s: it is a terminal, not a trace", path);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

struct trace_file *trace_file_open(const char *path, enum trace_file_mode mode)
{
    int fd = open_input(path);
    if (fd < 0)
        return NULL;
    struct trace_file *file = must_alloc(1, sizeof *file);
    file->name = must_strdup(strcmp(path, "-") == 0 ? "standard input" : path);
    file->mode = mode;
    file->source = source_create(fd, mode == TRACE_FILE_FOLLOW);
    file->being_recorded = source_size(file->source) > 0 && trace_is_being_recorded(path);
    file->next_progress_ms = clock_ms() + PROGRESS_DELAY_MS;
    if (memgc_trace_reader_create(source_read, file->source, &file->reader) != 0)
        must(NULL);
    return file;
}

static void show_progress(struct trace_file *file)
{
    uint64_t now_ms = clock_ms();
    if (now_ms < file->next_progress_ms)
        return;
    file->next_progress_ms = now_ms + PROGRESS_PERIOD_MS;
    double position = (double)source_position(file->source);
    double size = (double)source_size(file->source);
    if (position <= size)
        cli_progress("read %.0f%% of %s", 100 * position / size, basename(file->name));
    else
        cli_progress("read %s of %s", human_bytes(position).text, basename(file->name));
}

const struct memgc_trace_event *trace_file_next(struct trace_file *file)
{
    const struct memgc_trace_event *event;
    file->status = memgc_trace_read(file->reader, &event);
    if (file->status != 1)
        return NULL;
    if (++file->events % EVENTS_PER_LOOK == 0 && file->mode == TRACE_FILE_WHOLE)
        show_progress(file);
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
    source_stop_following(file->source);
}

bool trace_file_is_whole(const struct trace_file *file)
{
    return file->status == 0 && !source_is_cut(file->source);
}

static enum trace_outcome explain(const struct trace_file *file)
{
    if (file->status == 0 && source_is_cut(file->source))
        cli_warning("%s: its compressed data is cut short; read up to the cut", file->name);
    if (file->status >= 0 || trace_file_may_grow(file))
        return TRACE_READ;

    const char *problem = memgc_trace_reader_problem(file->reader);
    if (file->status == -EAGAIN)
        problem = "it is a pipe that does not block";
    if (file->status == -EIO && source_problem(file->source))
        problem = source_problem(file->source);
    if (file->status == -ENODATA && file->events == 0 && source_is_cut(file->source))
        problem = "its compressed data is cut short, before anything can be read";

    if (file->events > 0 && file->status == -ENODATA) {
        if (file->being_recorded)
            cli_warning("%s: it is still being recorded; read as far as it goes", file->name);
        else
            cli_warning("%s: %s; read up to the cut", file->name, problem);
        return TRACE_READ;
    }
    if (file->events > 0) {
        cli_error("%s: %s; what came before it is kept", file->name, problem);
        return TRACE_DAMAGED;
    }
    if (file->status == -ENOTSUP && source_kind(file->source))
        cli_error("%s: it is %s, not a memtrace or memgc trace", file->name,
                  source_kind(file->source));
    else
        cli_error("%s: %s", file->name, problem);
    return TRACE_UNREADABLE;
}

enum trace_outcome trace_file_close(struct trace_file *file)
{
    cli_progress_end();
    uint64_t foreign = memgc_trace_reader_foreign_packets(file->reader);
    if (foreign > 0)
        cli_warning("%s: passed over %" PRIu64 " packet%s that another process wrote", file->name,
                    foreign, foreign == 1 ? "" : "s");
    enum trace_outcome outcome = explain(file);
    memgc_trace_reader_destroy(file->reader);
    source_destroy(file->source);
    free(file->name);
    free(file);
    return outcome;
}
