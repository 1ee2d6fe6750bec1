#include "tools/recorder/exits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's struct pidfd_info and its names, which headers before 6.15 lack. */
struct process_info {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};
#define GET_PROCESS_INFO _IOWR(0xff, 11, struct process_info)
enum { INFO_HAS_EXIT = 1 << 3 };

int exits_watch(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

/* For a process that its parent has waited for. */
static int status_from_watch(int watch)
{
    struct process_info info = {.mask = INFO_HAS_EXIT};
    return ioctl(watch, GET_PROCESS_INFO, &info) == 0 && info.mask & INFO_HAS_EXIT
               ? info.exit_code
               : EXIT_STATUS_UNKNOWN;
}

/* For one that it has not. The status is the last field of /proc/PID/stat, and reads as 0 to those
 * who may not look at the process, as `exe` shows. */
static int status_of_zombie(pid_t pid)
{
    enum { STATE_FIELD = 3, STATUS_FIELD = 52 };
    char path[64], text[2048] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (readlink(path, text, 1) >= 0 || errno != ENOENT)
        return EXIT_STATUS_UNKNOWN;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return EXIT_STATUS_UNKNOWN;
    const char *field = read(descriptor, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(descriptor);
    if (!field || strncmp(field, ") Z", 3) != 0)
        return EXIT_STATUS_UNKNOWN;
    for (int number = STATE_FIELD; field && number <= STATUS_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : EXIT_STATUS_UNKNOWN;
}

static bool check_watched(pid_t pid, int watch, int *status)
{
    if (poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, 0) <= 0)
        return false;
    *status = status_from_watch(watch);
    if (*status == EXIT_STATUS_UNKNOWN)
        *status = status_of_zombie(pid);
    if (*status == EXIT_STATUS_UNKNOWN) /* it may have been waited for between those two */
        *status = status_from_watch(watch);
    return true;
}

bool exits_check(pid_t pid, int watch, int *status)
{
    if (watch >= 0)
        return check_watched(pid, watch, status);
    *status = EXIT_STATUS_UNKNOWN;
    watch = exits_watch(pid);
    if (watch < 0)
        return kill(pid, 0) != 0 && errno == ESRCH;
    bool ended = check_watched(pid, watch, status);
    close(watch);
    return ended;
}
