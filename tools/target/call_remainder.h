/* What is left to do of a system call that a stop has interrupted.
 *
 * The kernel starts most calls again where they left off. But it would have epoll_wait() and the
 * like wait their whole time anew, and it ends a long read or write with a short count. For those,
 * this works out one or two further calls that do the rest. It changes nothing in the process.
 */
#ifndef TOOLS_TARGET_CALL_REMAINDER_H
#define TOOLS_TARGET_CALL_REMAINDER_H

#include "tools/target/thread_activity.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>

/* The result by which the kernel tells itself to start a call again, or to fail it with EINTR if a
 * signal handler runs first. A call that a stop has ended with EINTR is given this one. */
enum { RESTART_UNLESS_HANDLED = 514 };

/* What is known of the call in which a thread has stopped. */
struct interruption {
    pid_t thread;
    struct system_call call;
    long result;
    bool will_restart;    /* the result is the kernel's note to start the call again */
    uint64_t stopped_ns;  /* a time at which the thread had left the call */
    uint64_t began_ns;    /* a time at which it had entered it */
    uint64_t deadline_ns; /* if an earlier stop has worked that out, or 0 */
    /* If the thread was runnable from when it was looked at until the stop, what was seen. */
    const struct thread_activity *runnable;
};

/* What further calls point at. */
struct remainder_data {
    struct timespec timeout;
    struct pollfd poll;
    union {
        struct {
            struct iovec piece;
            struct msghdr messages[2];
        };
        struct {
            uint64_t signal_mask, sizes, timeout;
        } ring_wait;
    };
};

enum timeout_form {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS, /* in an argument of `first` */
    TIMEOUT_IN_DATA,
    TIMEOUT_UPDATED, /* in the program's struct timespec, which the kernel writes to as well */
};

/* The results of `first` and `second` are added to `done` if they are positive. A positive sum is
 * the result for the program; without one, that is the last call's. */
struct call_remainder {
    int64_t done;
    int64_t expected; /* the result of `first` after which `second` is made, or 0 */
    int64_t on_zero;  /* what a result of 0 from `first` stands for */
    struct system_call second, first;
    struct system_call wait; /* made before each of those, unless its number is 0 */
    uint64_t after_wait;     /* during `wait`, the offset in here of the call that follows; or 0 */
    struct remainder_data data;

    uint64_t deadline_ns;
    enum timeout_form timeout_form;
    unsigned timeout_argument;
};

/* Returns false if the kernel does what is right by itself, or nothing better can be done.
 * `data_address` is where the process will have the member `data`. */
bool call_remainder_find(const struct interruption *interruption, uint64_t data_address,
                         struct call_remainder *remainder);

/* Gives its timeout the time that is left now. For TIMEOUT_UPDATED that is `data.timeout`. */
void call_remainder_set_timeout(struct call_remainder *remainder);

/* Whether being woken by a signal, even one that is ignored, can end the call early. */
bool call_is_ended_by_wakeup(long number);

#endif
