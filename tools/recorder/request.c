#include "tools/recorder/request.h"

#include "channel/messages.h"
#include "encoder/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 10 };

static bool is_written(int descriptor, int64_t byte)
{
    return memgc_file_lock(descriptor, F_OFD_GETLK, F_RDLCK, byte, 1) == -EAGAIN;
}

static int ask(int descriptor, uint64_t deadline_ns)
{
    int64_t request = monotonic_ns() / 1000;
    if (!is_written(descriptor, FILE_LOCK_WRITER))
        return -ESRCH;
    int error = memgc_file_lock(descriptor, F_OFD_SETLK, F_RDLCK, FILE_LOCK_ASKED + request, 1);
    while (!error && !is_written(descriptor, FILE_LOCK_ANSWERED + request)) {
        if (!is_written(descriptor, FILE_LOCK_WRITER))
            return -ESRCH;
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        poll(NULL, 0, POLL_MS);
    }
    return error;
}

int record_request_snapshot(const char *path, uint64_t timeout_ns)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t deadline_ns = timeout_ns < UINT64_MAX - now_ns ? now_ns + timeout_ns : UINT64_MAX;
    for (;;) {
        struct stat before, after;
        if (stat(path, &before) != 0)
            return -errno;
        if (!S_ISREG(before.st_mode))
            return -ESRCH;
        int descriptor = open(path, O_RDONLY | O_CLOEXEC);
        if (descriptor < 0)
            return -errno;
        int error = ask(descriptor, deadline_ns);
        /* The flight recorder moves on to a new file now and then. */
        bool replaced = fstat(descriptor, &before) == 0 && stat(path, &after) == 0 &&
                        before.st_ino != after.st_ino;
        close(descriptor);
        if (error != -ESRCH || !replaced)
            return error;
    }
}
