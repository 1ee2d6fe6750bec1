#include "tools/recorder/request.h"

#include "base/clock.h"
#include "tools/recorder/nudge.h"
#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 10, POLLS_PER_NUDGE = 10 };

static int ask(int descriptor, pid_t pid, uint64_t deadline_ns)
{
    int64_t request = monotonic_ns() / 1000;
    if (!trace_lock_has_writer(descriptor))
        return -ESRCH;
    int error = trace_lock_ask(descriptor, request);
    for (unsigned polls = 1; !error && !trace_lock_is_answered(descriptor, request); polls++) {
        if (!trace_lock_has_writer(descriptor))
            return -ESRCH;
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        /* Again and again, since the request may not have reached the program yet. */
        if (polls % POLLS_PER_NUDGE == 0)
            nudge_mutators(pid);
        poll(NULL, 0, POLL_MS);
    }
    return error;
}

int record_request_snapshot(const char *path, pid_t pid, uint64_t timeout_ns)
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
        int error = ask(descriptor, pid, deadline_ns);
        /* The flight recorder moves on to a new file now and then. */
        bool replaced = fstat(descriptor, &before) == 0 && stat(path, &after) == 0 &&
                        before.st_ino != after.st_ino;
        close(descriptor);
        if (error != -ESRCH || !replaced)
            return error;
    }
}
