#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The writer and its readers may be of different releases, so these never change. */
#define SPAN (INT64_C(1) << 60)
#define WRITER 0                /* locked for writing */
#define ASKED SPAN              /* plus a request: locked for reading */
#define ANSWERED (2 * SPAN)     /* plus a request: locked for writing */
#define THROUGH_FILE (3 * SPAN) /* locked for reading */

static int take(int descriptor, short type, int64_t start, int64_t bytes)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = bytes};
    if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0)
        return 0;
    return errno == EACCES ? -EAGAIN : -errno;
}

static bool is_write_locked(int descriptor, int64_t byte)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool trace_lock_claim(int descriptor)
{
    return take(descriptor, F_WRLCK, WRITER, 1) != -EAGAIN;
}

int64_t trace_lock_latest_request(int descriptor, int64_t seen)
{
    while (seen + 1 < SPAN) {
        struct flock lock = {
            .l_type = F_WRLCK, .l_start = ASKED + seen + 1, .l_len = SPAN - seen - 1};
        if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK || lock.l_len != 1)
            break;
        seen = lock.l_start - ASKED;
    }
    return seen;
}

void trace_lock_answer(int descriptor, int64_t request)
{
    take(descriptor, F_WRLCK, ANSWERED, request + 1);
}

bool trace_lock_has_writer(int descriptor)
{
    return is_write_locked(descriptor, WRITER);
}

bool trace_is_being_recorded(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = trace_lock_has_writer(fd);
    close(fd);
    return locked;
}

int trace_lock_ask(int descriptor, int64_t request)
{
    return take(descriptor, F_RDLCK, ASKED + request, 1);
}

bool trace_lock_is_answered(int descriptor, int64_t request)
{
    return is_write_locked(descriptor, ANSWERED + request);
}

int trace_lock_ask_for_file(int descriptor)
{
    return take(descriptor, F_RDLCK, THROUGH_FILE, 1);
}

bool trace_lock_wants_file(int descriptor)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = THROUGH_FILE, .l_len = 1};
    return fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_len == 1;
}
