/* Nothing shows from outside whether a call has moved bytes yet, so each is judged as if it had. */
#include "tools/target/unfinishable_calls.h"

#include "tools/target/descriptor.h"
#include "tools/target/seccomp.h"
#include "tools/target/transfer_calls.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static bool has_timeout(pid_t thread, int descriptor, short direction)
{
    return descriptor_socket_timeout(thread, descriptor, direction, &(struct timeval){0});
}

/* Such a terminal holds a read until it has several bytes, or until a timer of its own ends. */
static bool terminal_holds_reads(pid_t thread, int descriptor)
{
    struct termios settings;
    if (!descriptor_terminal_settings(thread, descriptor, &settings) || settings.c_lflag & ICANON)
        return false;
    return settings.c_cc[VMIN] > 1 || (settings.c_cc[VMIN] == 0 && settings.c_cc[VTIME] > 0);
}

/* A further call would wait for the whole low-water mark, or for the whole timeout. */
static bool is_unfinishable_read(pid_t thread, int descriptor, uint64_t flags)
{
    if (descriptor_socket_option(thread, descriptor, SO_TYPE) != SOCK_STREAM)
        return terminal_holds_reads(thread, descriptor);
    if (flags & MSG_WAITALL)
        return flags & MSG_PEEK || has_timeout(thread, descriptor, POLLIN);
    return descriptor_socket_option(thread, descriptor, SO_RCVLOWAT) > 1;
}

static bool is_unfinishable_write(pid_t thread, int descriptor, uint64_t flags)
{
    return descriptor_socket_option(thread, descriptor, SO_TYPE) == SOCK_STREAM &&
           (flags & (MSG_ZEROCOPY | MSG_FASTOPEN) || has_timeout(thread, descriptor, POLLOUT));
}

static bool is_unfinishable_transfer(pid_t thread, const struct system_call *call)
{
    const struct transfer *transfer = transfer_find(call->number);
    if (!transfer)
        return false;
    int descriptor = (int)call->arguments[0];
    /* The rest of a socket's timeout is spent in ppoll(), for which a filter might kill. */
    if (has_timeout(thread, descriptor, transfer->direction) && !seccomp_is_knowable(thread))
        return true;
    if (transfer->form == NO_BUFFER)
        return false;
    uint64_t flags = transfer_flags(transfer, call);
    return transfer->direction == POLLIN ? is_unfinishable_read(thread, descriptor, flags)
                                         : is_unfinishable_write(thread, descriptor, flags);
}

bool is_in_unfinishable_call(const struct thread_activity *activity)
{
    const uint64_t *arguments = activity->call.arguments;
    /* In any other state, it is not in a sleep that a stop would end. */
    if (activity->state != 'S')
        return false;
    switch (activity->call.number) {
    /* These sleep while a socket lingers or a terminal drains, and the descriptor is gone. */
    case SYS_close:
    case SYS_close_range:
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
    /* This sleeps between two messages, and would return the count of those before. */
    case SYS_sendmmsg:
        return true;
    case SYS_recvmmsg:
        return arguments[2] > 1 && !(arguments[3] & MSG_WAITFORONE);
    case SYS_sendfile:
        return has_timeout(activity->id, (int)arguments[0], POLLOUT) ||
               has_timeout(activity->id, (int)arguments[1], POLLIN);
    case SYS_splice:
        return has_timeout(activity->id, (int)arguments[0], POLLIN) ||
               has_timeout(activity->id, (int)arguments[2], POLLOUT);
    default:
        return is_unfinishable_transfer(activity->id, &activity->call);
    }
}
