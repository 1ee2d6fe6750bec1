#include "tools/recorder/snapshot_request.h"

#include "base/clock.h"
#include "base/remote_interrupt.h"
#include "tools/target/proc.h"
#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POLL_MS = 10, POLLS_PER_INTERRUPT = 10 };

static void interrupt_if_marked(int memory, uint64_t page, uint64_t page_bytes)
{
    const uint64_t zero = 0;
    struct interrupt_mark mark;
    if (pread(memory, &mark, sizeof mark, (off_t)page) == sizeof mark &&
        mark.signature == interrupt_mark_signature(page) &&
        mark.limit_offset <= page_bytes - sizeof zero)
        (void)!pwrite(memory, &zero, sizeof zero, (off_t)(page + mark.limit_offset));
}

/* Sends each libmemgc thread of the process to its slow path, where it sees the request. It stops
 * nothing, and does nothing to a process that has no such thread or may not be written to. */
static void interrupt_mutators(pid_t pid)
{
    /* This file stays with one program, so no write can land in the next that is executed. */
    int memory = proc_open(pid, "mem", O_RDWR);
    if (memory < 0)
        return;
    uint64_t page_bytes = (uint64_t)getpagesize();
    struct areas areas = areas_of_text(proc_open_stream(pid, "maps"));
    for (struct area area; areas_next(&areas, &area);)
        if (area.span.end - area.span.start == page_bytes && area.is_writable && area.inode == 0)
            interrupt_if_marked(memory, area.span.start, page_bytes);
    areas_close(&areas);
    close(memory);
}

static int ask(int descriptor, pid_t pid, int64_t request, bool through_file, uint64_t deadline_ns)
{
    if (!trace_lock_has_writer(descriptor))
        return -ESRCH;
    int error = through_file ? trace_lock_ask_for_file(descriptor) : 0;
    if (!error)
        error = trace_lock_ask(descriptor, request);
    for (unsigned polls = 1; !error && !trace_lock_is_answered(descriptor, request); polls++) {
        if (!trace_lock_has_writer(descriptor))
            return -ESRCH;
        if (monotonic_ns() > deadline_ns)
            return -ETIMEDOUT;
        /* Again and again, since the request may not have reached the program yet. */
        if (polls % POLLS_PER_INTERRUPT == 0)
            interrupt_mutators(pid);
        poll(NULL, 0, POLL_MS);
    }
    return error;
}

int record_request_snapshot(const char *path, pid_t pid, bool through_file, uint64_t timeout_ns)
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
        int error = ask(descriptor, pid, (int64_t)(now_ns / 1000), through_file, deadline_ns);
        /* The flight recorder moves on to a new file now and then, perhaps more often than a search
         * takes. So the request stays the same. */
        bool replaced = fstat(descriptor, &before) == 0 && stat(path, &after) == 0 &&
                        before.st_ino != after.st_ino;
        close(descriptor);
        if (error != -ESRCH || !replaced)
            return error;
    }
}
