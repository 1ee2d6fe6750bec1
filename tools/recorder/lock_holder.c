#include "tools/recorder/lock_holder.h"

#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *hold(int descriptor)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
    return page == MAP_FAILED ? NULL : page;
}

static void release(void *page)
{
    if (page)
        munmap(page, 1);
}

void lock_holder_close_file(struct lock_holder *locks, struct output_file *file, int64_t answered)
{
    if (file->descriptor < 0 || (!locks->claim && !(locks->claim = hold(file->descriptor))))
        return;
    if (answered != locks->answered) {
        /* The previous answer's lock overlaps the new one, so it must go first. */
        release(locks->answer);
        trace_lock_answer(file->descriptor, answered);
        locks->answer = hold(file->descriptor);
        locks->answered = answered;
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

int lock_holder_reopen_file(const struct lock_holder *locks, struct output_file *file)
{
    if (!locks->claim || file->descriptor >= 0 || reopen(file, file->path) == 0)
        return 0;
    char link[64], path[PATH_MAX] = "";
    uintptr_t start = (uintptr_t)locks->claim;
    snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, start,
             start + getpagesize());
    return readlink(link, path, sizeof path - 1) < 0 ? -errno : reopen(file, path);
}

void lock_holder_release(struct lock_holder *locks)
{
    release(locks->claim);
    release(locks->answer);
    *locks = (struct lock_holder){0};
}
