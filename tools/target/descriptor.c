#include "tools/target/descriptor.h"

#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <linux/major.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { PTMX_MINOR = 2 };

struct stat descriptor_status(pid_t thread, int descriptor)
{
    char *name = must_format("fd/%d", descriptor);
    struct stat status = {0};
    proc_stat(thread, name, &status);
    free(name);
    return status;
}

bool descriptor_blocks(pid_t thread, int descriptor)
{
    char *name = must_format("fdinfo/%d", descriptor), *text = proc_text(thread, name);
    bool blocks = text && !(strtol(proc_field(text, "flags"), NULL, 8) & O_NONBLOCK);
    free(text);
    free(name);
    return blocks;
}

/* Returns a descriptor of ours for the same open file, or -1. */
static int duplicate(pid_t thread, int descriptor)
{
    int process = (int)syscall(SYS_pidfd_open, proc_status_number(thread, "Tgid"), 0L);
    if (process < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, (long)process, (long)descriptor, 0L);
    close(process);
    return copy;
}

/* Only a socket is duplicated, since closing a file may flush it. */
static bool read_socket_option(pid_t thread, int descriptor, int option, void *out, socklen_t bytes)
{
    int copy = S_ISSOCK(descriptor_status(thread, descriptor).st_mode)
                   ? duplicate(thread, descriptor)
                   : -1;
    if (copy < 0)
        return false;
    bool has_read = getsockopt(copy, SOL_SOCKET, option, out, &bytes) == 0;
    close(copy);
    return has_read;
}

int descriptor_socket_option(pid_t thread, int descriptor, int option)
{
    int value;
    return read_socket_option(thread, descriptor, option, &value, sizeof value) ? value : 0;
}

bool descriptor_socket_timeout(pid_t thread, int descriptor, short direction,
                               struct timeval *timeout)
{
    int option = direction == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO;
    return read_socket_option(thread, descriptor, option, timeout, sizeof *timeout) &&
           timerisset(timeout);
}

/* The master of a pseudoterminal would give the settings of the other end. */
bool descriptor_terminal_settings(pid_t thread, int descriptor, struct termios *settings)
{
    struct stat status = descriptor_status(thread, descriptor);
    if (!S_ISCHR(status.st_mode) || status.st_rdev == makedev(TTYAUX_MAJOR, PTMX_MINOR))
        return false;
    int copy = duplicate(thread, descriptor);
    if (copy < 0)
        return false;
    bool has_read = tcgetattr(copy, settings) == 0;
    close(copy);
    return has_read;
}
