#include "tools/target/call_remainder.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/descriptor.h"
#include "tools/target/proc.h"
#include "tools/target/seccomp.h"
#include "tools/target/transfer_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <linux/major.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum {
    NS_PER_MS = 1000000,
    MOST_TRANSFER_BYTES = 0x7ffff000, /* the kernel's limit for one call */
};

#define DATA_AT(address, member) ((address) + offsetof(struct remainder_data, member))

static const struct timed_call {
    long number;
    enum timeout_form form;
    unsigned argument;
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, TIMEOUT_MILLISECONDS, 3},
#endif
    {SYS_epoll_pwait, TIMEOUT_MILLISECONDS, 3},
    {SYS_epoll_pwait2, TIMEOUT_IN_DATA, 3},
    {SYS_rt_sigtimedwait, TIMEOUT_IN_DATA, 2},
    {SYS_semtimedop, TIMEOUT_IN_DATA, 3},
    {SYS_io_getevents, TIMEOUT_IN_DATA, 4},
    {SYS_io_pgetevents, TIMEOUT_IN_DATA, 4},
    {SYS_ppoll, TIMEOUT_UPDATED, 2},
    {SYS_pselect6, TIMEOUT_UPDATED, 4},
};

static const struct timed_call *find_timed_call(long number)
{
    for (size_t i = 0; i < LENGTH_OF(timed_calls); i++)
        if (timed_calls[i].number == number)
            return &timed_calls[i];
    return NULL;
}

bool call_is_ended_by_wakeup(long number)
{
    const struct timed_call *timed = find_timed_call(number);
    return (timed && timed->form != TIMEOUT_UPDATED) || transfer_find(number) ||
           number == SYS_io_uring_enter || number == SYS_semop;
}

/* Timeouts */

static bool set_deadline(const struct interruption *it, uint64_t from_ns, struct timespec timeout,
                         struct call_remainder *rest)
{
    if ((uint64_t)timeout.tv_sec > INT_MAX)
        return false;
    rest->deadline_ns = it->deadline_ns
                            ? it->deadline_ns
                            : from_ns + timeout.tv_sec * NS_PER_SECOND + timeout.tv_nsec;
    return true;
}

/* Returns false if the call has no timeout. */
static bool find_time_left(const struct interruption *it, const struct timed_call *timed,
                           uint64_t data, struct call_remainder *rest)
{
    uint64_t *argument = &rest->first.arguments[timed->argument];
    struct timespec timeout = timespec_of((uint32_t)*argument * (uint64_t)NS_PER_MS);
    bool has_timeout = timed->form == TIMEOUT_MILLISECONDS
                           ? (int)*argument > 0
                           : proc_read(it->thread, *argument, &timeout, sizeof timeout);
    uint64_t from_ns = timed->form == TIMEOUT_UPDATED ? it->stopped_ns : it->began_ns;
    if (!has_timeout || !set_deadline(it, from_ns, timeout, rest))
        return false;
    rest->timeout_form = timed->form;
    rest->timeout_argument = timed->argument;
    if (timed->form == TIMEOUT_IN_DATA)
        *argument = DATA_AT(data, timeout);
    return true;
}

/* A socket's timeout cannot be changed for one call. So ppoll() waits for the time that is left,
 * and the call follows if the socket is ready. A seccomp filter might kill for that. */
static bool find_socket_wait(const struct interruption *it, const struct transfer *transfer,
                             uint64_t data, struct call_remainder *rest)
{
    int descriptor = (int)it->call.arguments[0];
    struct timeval timeout;
    if (!descriptor_socket_timeout(it->thread, descriptor, transfer->direction, &timeout) ||
        !seccomp_allows_ppoll(it->thread))
        return false;
    *rest = (struct call_remainder){
        .done = -1, /* cancels the result of ppoll() */
        .expected = 1,
        .on_zero = it->call.number == SYS_connect ? -EINPROGRESS : -EAGAIN,
        .first = {SYS_ppoll, {DATA_AT(data, poll), 1, DATA_AT(data, timeout)}},
        .second = it->call,
        .data.poll = {descriptor, transfer->direction, 0},
        .timeout_form = TIMEOUT_IN_DATA,
    };
    return set_deadline(it, it->began_ns, (struct timespec){timeout.tv_sec, timeout.tv_usec * 1000},
                        rest);
}

void call_remainder_set_timeout(struct call_remainder *remainder)
{
    uint64_t now_ns = monotonic_ns(), left_ns = MAX(remainder->deadline_ns, now_ns) - now_ns;
    if (remainder->timeout_form == TIMEOUT_MILLISECONDS)
        remainder->first.arguments[remainder->timeout_argument] = howmany(left_ns, NS_PER_MS);
    else
        remainder->data.timeout = timespec_of(left_ns);
}

/* Queues of completions */

/* These calls give the same result after a timeout as after an interruption. A runnable thread has
 * either just been woken by the former, or has only just begun the call. */
static bool has_timed_out(const struct interruption *it, const struct call_remainder *rest)
{
    return !it->will_restart && it->runnable &&
           thread_activity_last_ran_ns(it->runnable) + (rest->deadline_ns - it->began_ns) <=
               it->stopped_ns;
}

/* An interrupted wait is hidden by the count of what was submitted, or by a first completion. To
 * wait once more is harmless, since that ends at once if the completions are there. */
static bool find_ring_wait(const struct interruption *it, uint64_t data,
                           struct call_remainder *rest)
{
    enum { TO_SUBMIT = 1, LEAST = 2, FLAGS = 3, EXTRA = 4 };
    enum { ABSOLUTE_TIMER = 1 << 5, REGISTERED_EXTRA = 1 << 6 };
    uint64_t *arguments = rest->first.arguments;
    if (!(arguments[FLAGS] & IORING_ENTER_GETEVENTS) || (uint32_t)arguments[LEAST] == 0 ||
        (!it->will_restart && it->result != (uint32_t)arguments[TO_SUBMIT]))
        return false;
    arguments[TO_SUBMIT] = it->will_restart ? arguments[TO_SUBMIT] : 0;

    struct timespec timeout;
    uint64_t form = arguments[FLAGS] & (IORING_ENTER_EXT_ARG | ABSOLUTE_TIMER | REGISTERED_EXTRA);
    if (form != IORING_ENTER_EXT_ARG ||
        !proc_read(it->thread, arguments[EXTRA], &rest->data.ring_wait,
                   sizeof rest->data.ring_wait) ||
        !proc_read(it->thread, rest->data.ring_wait.timeout, &timeout, sizeof timeout) ||
        !set_deadline(it, it->began_ns, timeout, rest))
        return !it->will_restart;
    rest->timeout_form = TIMEOUT_IN_DATA;
    rest->data.ring_wait.timeout = DATA_AT(data, timeout);
    arguments[EXTRA] = DATA_AT(data, ring_wait);
    return !has_timed_out(it, rest);
}

static bool find_more_events(const struct interruption *it, uint64_t data,
                             struct call_remainder *rest)
{
    enum { LEAST = 1, MOST = 2, EVENTS = 3 };
    uint64_t *arguments = rest->first.arguments;
    if (it->result >= (long)arguments[LEAST])
        return false;
    arguments[LEAST] -= it->result;
    arguments[MOST] -= it->result;
    arguments[EVENTS] += it->result * sizeof(struct io_event);
    return !find_time_left(it, find_timed_call(it->call.number), data, rest) ||
           !has_timed_out(it, rest);
}

/* Short counts */

/* Whether the call moves all that it is asked to unless it meets a signal, an error or the end of
 * its input. After either of the last two, a further call moves nothing. */
static bool moves_everything(const struct interruption *it, const struct transfer *transfer)
{
    int descriptor = (int)it->call.arguments[0];
    uint64_t flags = transfer_flags(transfer, &it->call);
    struct stat status = descriptor_status(it->thread, descriptor);
    if (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR)
        return minor(status.st_rdev) != 11; /* /dev/zero and its like; not /dev/kmsg */
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE | MSG_ZEROCOPY | MSG_FASTOPEN) ||
        S_ISREG(status.st_mode) || !descriptor_blocks(it->thread, descriptor))
        return false;
    if (transfer->direction == POLLOUT)
        return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode);
    return flags & MSG_WAITALL &&
           descriptor_socket_option(it->thread, descriptor, SO_TYPE) == SOCK_STREAM;
}

/* The first call finishes the piece that was cut, and the second takes the program's later ones. */
static bool split_vector(const struct interruption *it, uint64_t *vector, uint64_t *count,
                         struct call_remainder *rest)
{
    struct iovec pieces[IOV_MAX];
    if (*count > IOV_MAX || !proc_read(it->thread, *vector, pieces, *count * sizeof *pieces))
        return false;
    size_t at = 0, done = it->result;
    for (; at < *count && done >= pieces[at].iov_len; at++)
        done -= pieces[at].iov_len;
    if (at == *count)
        return false;
    rest->data.piece =
        (struct iovec){(char *)pieces[at].iov_base + done, pieces[at].iov_len - done};
    *vector += (at + 1) * sizeof *pieces;
    *count -= at + 1;
    rest->expected = *count > 0 ? (int64_t)rest->data.piece.iov_len : 0;
    return true;
}

/* The address and the ancillary data went with the first part. */
static bool split_message(const struct interruption *it, uint64_t data, struct call_remainder *rest)
{
    struct msghdr message;
    if (!proc_read(it->thread, it->call.arguments[1], &message, sizeof message))
        return false;
    /* Ancillary data that comes in ends a call, and the program must see where. */
    if (it->call.number == SYS_recvmsg && (message.msg_controllen || message.msg_flags))
        return false;
    uint64_t vector = (uintptr_t)message.msg_iov, count = message.msg_iovlen;
    if (!split_vector(it, &vector, &count, rest))
        return false;
    rest->data.messages[0] =
        (struct msghdr){.msg_iov = (struct iovec *)DATA_AT(data, piece), .msg_iovlen = 1};
    rest->data.messages[1] =
        (struct msghdr){.msg_iov = (struct iovec *)vector, .msg_iovlen = count};
    rest->first.arguments[1] = DATA_AT(data, messages[0]);
    rest->second.arguments[1] = DATA_AT(data, messages[1]);
    return true;
}

/* `count` is the argument that says how much to move. Returns whether any is left. */
static bool reduce(uint64_t *count, long done)
{
    *count = MIN(*count, MOST_TRANSFER_BYTES) - done;
    return (int64_t)*count > 0;
}

static bool find_more_bytes(const struct interruption *it, const struct transfer *transfer,
                            uint64_t data, struct call_remainder *rest)
{
    uint64_t *first = rest->first.arguments, *second = rest->second.arguments;
    switch (transfer->form) {
    case ONE_BUFFER:
        first[1] += it->result;
        return reduce(&first[2], it->result);
    case VECTOR:
        first[1] = DATA_AT(data, piece);
        first[2] = 1;
        return split_vector(it, &second[1], &second[2], rest);
    case MESSAGE:
        return split_message(it, data, rest);
    default:
        return false;
    }
}

/* Any handler would have ended the original call. But one with SA_RESTART does not end a call that
 * has moved nothing yet, unless its socket has a timeout. So the thread first waits in ppoll(). */
static void wait_before_moving(const struct interruption *it, const struct transfer *transfer,
                               uint64_t data, struct call_remainder *rest)
{
    int descriptor = (int)it->call.arguments[0];
    if (S_ISCHR(descriptor_status(it->thread, descriptor).st_mode) ||
        descriptor_socket_timeout(it->thread, descriptor, transfer->direction,
                                  &(struct timeval){0}) ||
        !seccomp_allows_ppoll(it->thread))
        return;
    rest->data.poll = (struct pollfd){descriptor, transfer->direction, 0};
    rest->wait = (struct system_call){SYS_ppoll, {DATA_AT(data, poll), 1}};
    rest->after_wait = offsetof(struct call_remainder, first);
}

/* A copy into a pipe ends by itself when that is full. */
static bool takes_everything(pid_t thread, int descriptor)
{
    return !S_ISFIFO(descriptor_status(thread, descriptor).st_mode) &&
           descriptor_blocks(thread, descriptor);
}

/* The kernel has advanced the offsets of the calls that copy between descriptors. */
static bool find_more(const struct interruption *it, uint64_t data, struct call_remainder *rest)
{
    uint64_t *arguments = rest->first.arguments;
    const struct transfer *transfer = transfer_find(it->call.number);
    switch (it->call.number) {
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return find_more_events(it, data, rest);
    case SYS_getrandom:
        arguments[0] += it->result;
        return reduce(&arguments[1], it->result);
    case SYS_sendfile:
        return reduce(&arguments[3], it->result) && takes_everything(it->thread, (int)arguments[0]);
    case SYS_copy_file_range:
        return reduce(&arguments[4], it->result);
    case SYS_splice:
        arguments[5] |= SPLICE_F_NONBLOCK; /* it ends by itself when its pipe is empty */
        return reduce(&arguments[4], it->result) && takes_everything(it->thread, (int)arguments[2]);
    default:
        if (!transfer || !find_more_bytes(it, transfer, data, rest) ||
            !moves_everything(it, transfer))
            return false;
        wait_before_moving(it, transfer, data, rest);
        return true;
    }
}

bool call_remainder_find(const struct interruption *interruption, uint64_t data_address,
                         struct call_remainder *remainder)
{
    const struct interruption *it = interruption;
    *remainder = (struct call_remainder){
        .done = MAX(it->result, 0),
        .first = it->call,
        .second = it->call,
    };
    if (it->call.number == SYS_io_uring_enter)
        return find_ring_wait(it, data_address, remainder);
    if (!it->will_restart)
        return it->result > 0 && find_more(it, data_address, remainder);
    const struct timed_call *timed = find_timed_call(it->call.number);
    if (timed)
        return find_time_left(it, timed, data_address, remainder);
    const struct transfer *transfer = transfer_find(it->call.number);
    return transfer && it->result == -RESTART_UNLESS_HANDLED &&
           find_socket_wait(it, transfer, data_address, remainder);
}
