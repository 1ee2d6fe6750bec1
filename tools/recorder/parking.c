#include "tools/recorder/parking.h"

#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *pin(int descriptor)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    return page == MAP_FAILED ? NULL : page;
}

static void unpin(void *page)
{
    if (page)
        munmap(page, 1);
}

void parking_leave(struct parking *parking, struct output_file *file, int64_t answered)
{
    if (file->descriptor < 0 || (!parking->claim && !(parking->claim = pin(file->descriptor))))
        return;
    if (answered != parking->answered) {
        /* The lock of the last answer has been in the way of this one's. */
        unpin(parking->answer);
        trace_lock_answer(file->descriptor, answered);
        parking->answer = pin(file->descriptor);
        parking->answered = answered;
    }
    close(file->descriptor);
    file->descriptor = -1;
}

static int reopen(struct output_file *file, const char *path)
{
    int descriptor = open(path, O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return -errno;
    struct stat status;
    if (fstat(descriptor, &status) != 0 || status.st_dev != file->device ||
        status.st_ino != file->inode) {
        close(descriptor);
        return -ENOENT;
    }
    file->descriptor = descriptor;
    return 0;
}

int parking_fetch(const struct parking *parking, struct output_file *file)
{
    if (!parking->claim || file->descriptor >= 0 || reopen(file, file->path) == 0)
        return 0;
    char link[64], path[PATH_MAX] = "";
    uintptr_t start = (uintptr_t)parking->claim;
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start,
             start + getpagesize());
    return readlink(link, path, sizeof path - 1) < 0 ? -errno : reopen(file, path);
}

void parking_clear(struct parking *parking)
{
    unpin(parking->claim);
    unpin(parking->answer);
    *parking = (struct parking){0};
}
