#include "tools/target/exits.h"

#include "tools/support/text.h"
#include "tools/target/proc.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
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

/* For a zombie. The status is a field of /proc/PID/stat, which reads as 0 without the right to
 * trace the process. `exe` tells the cases apart: it then fails with EACCES, and otherwise with
 * ENOENT. */
static int status_of_zombie(pid_t pid)
{
    enum { STATE_FIELD = 3, STATUS_FIELD = 52 };
    struct stat exe;
    char *text = !proc_stat(pid, "exe", &exe) && errno == ENOENT ? proc_text(pid, "stat") : NULL;
    const char *field = text ? strrchr(text, ')') : NULL;
    if (field && !text_starts_with(field, ") Z"))
        field = NULL;
    for (int number = STATE_FIELD; field && number <= STATUS_FIELD; number++)
        field = strchr(field + 1, ' ');
    int status = field ? (int)strtol(field, NULL, 10) : EXIT_STATUS_UNKNOWN;
    free(text);
    return status;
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
