/* Gives up whatever a program's own sandbox would kill it for, just before that is set up.
 *
 * A seccomp filter is run here on the calls that memgc-record(1) lists. The strict mode allows none
 * of them, and without the time stamp counter a reading of the clock faults. libc has no wrapper
 * for seccomp(), so libseccomp and others go through syscall().
 */
#include "base/geometric.h"
#include "base/seccomp_filter.h"
#include "runtime/loader/exports.h"
#include "runtime/preload/exec_environment.h"
#include "runtime/preload/preload.h"
#include "runtime/source/live_samples.h"
#include "runtime/unwind/spare_stack.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { TO_JOIN = PURPOSE_FORK | PURPOSE_EXEC };

static const struct own_call {
    int number;
    unsigned purposes;
    uint64_t arguments[SECCOMP_FILTER_ARGUMENTS];
} own_calls[] = {
    {SYS_clock_gettime, PURPOSE_ANY, {CLOCK_MONOTONIC}},
    {SYS_futex, PURPOSE_ANY, {0, FUTEX_WAKE}},
    {SYS_futex, PURPOSE_ANY, {0, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, PURPOSE_ANY, {0, FUTEX_WAIT_BITSET}},
    {SYS_futex, PURPOSE_ANY, {0, FUTEX_CMP_REQUEUE_PRIVATE}},
    {SYS_gettid, PURPOSE_ANY, {0}},
    {SYS_mmap, PURPOSE_ANY, {0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS}},
    {SYS_mremap, PURPOSE_ANY, {0, 0, 4096, MREMAP_MAYMOVE}},
    {SYS_munmap, PURPOSE_ANY, {0, 4096}},
    {SYS_prctl, PURPOSE_ANY, {PR_GET_NAME}},

    {SYS_socket, TO_JOIN | PURPOSE_STALL, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK}},
    {SYS_socket, TO_JOIN | PURPOSE_STALL, {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC}},
    {SYS_connect, TO_JOIN | PURPOSE_STALL, {3}},
    {SYS_close, TO_JOIN | PURPOSE_STALL, {3}},
    {SYS_madvise, TO_JOIN, {0, 4096, MADV_WIPEONFORK}},
    {SYS_mmap, TO_JOIN, {0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED}},
    {SYS_ppoll, TO_JOIN, {0}},
    {SYS_recvmsg, TO_JOIN, {3}},
    {SYS_sendto, TO_JOIN, {3}},

    {SYS_fstat, PURPOSE_EXEC | PURPOSE_WARNING, {3}},
    {SYS_newfstatat, PURPOSE_EXEC | PURPOSE_WARNING, {3}},
    {SYS_getpid, PURPOSE_EXEC, {0}},
    {SYS_mprotect, PURPOSE_EXEC, {0, 4096, PROT_READ | PROT_WRITE}},
    {SYS_openat, PURPOSE_EXEC, {(uint32_t)AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
    {SYS_read, PURPOSE_EXEC, {3}},
    {SYS_readlinkat, PURPOSE_EXEC, {0}},

    {SYS_rt_sigaction, PURPOSE_SIGNALS, {SIGCHLD}},

    {SYS_bind, PURPOSE_STALL, {3}},
    {SYS_sendmsg, PURPOSE_STALL, {3}},

    {SYS_getppid, PURPOSE_WARNING, {0}},
    {SYS_rt_sigpending, PURPOSE_WARNING, {0}},
    {SYS_rt_sigprocmask, PURPOSE_WARNING, {0}},
    {SYS_rt_sigtimedwait, PURPOSE_WARNING, {0}},
    {SYS_write, PURPOSE_WARNING, {STDERR_FILENO}},
};

/* A call that merely fails does the program no harm. */
static unsigned forbidden_purposes(const struct sock_fprog *filter)
{
    unsigned purposes = 0;
    for (size_t i = 0; i < sizeof own_calls / sizeof *own_calls; i++) {
        const struct own_call *call = &own_calls[i];
        uint32_t action = seccomp_filter_action(filter, call->number, call->arguments);
        if (action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
            action == SECCOMP_RET_TRAP)
            purposes |= call->purposes;
    }
    return purposes;
}

__attribute__((constructor)) static void begin_with_no_sandbox(void)
{
    memgc_may_read_signal_actions = joining_allows(PURPOSE_SIGNALS);
}

static void forbid(unsigned purposes)
{
    if (purposes & PURPOSE_SIGNALS)
        memgc_may_read_signal_actions = false;
    joining_forbid(purposes);
    if (purposes & PURPOSE_SAMPLES) {
        live_samples_keep_room();
        geometric_avoid_calls();
    }
    if (purposes & PURPOSE_EXEC)
        exec_environment_withdraw(environ);
}

/* Programs pass no filter to find out whether the kernel has seccomp. */
static void before_filter(const struct sock_fprog *filter)
{
    if (filter && filter->filter)
        forbid(forbidden_purposes(filter));
}

SLOW_PATH void before_prctl(int option, long value, long filter)
{
    if (option == PR_SET_SECCOMP && value == SECCOMP_MODE_FILTER)
        before_filter((const struct sock_fprog *)filter);
    else if ((option == PR_SET_SECCOMP && value == SECCOMP_MODE_STRICT) ||
             (option == PR_SET_TSC && (int)value == PR_TSC_SIGSEGV))
        forbid(PURPOSE_ANY);
}

/* libseccomp asks for the strict mode with a flag, to see that fail. */
SLOW_PATH void before_seccomp(unsigned operation, unsigned flags, long filter)
{
    if (operation == SECCOMP_SET_MODE_FILTER)
        before_filter((const struct sock_fprog *)filter);
    else if (operation == SECCOMP_SET_MODE_STRICT && flags == 0 && filter == 0)
        forbid(PURPOSE_ANY);
}

/* As libc's own do, these two pass on as many arguments as any call has. */

EXPORT int prctl(int option, ...)
{
    va_list rest;
    va_start(rest, option);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long),
         d = va_arg(rest, long);
    va_end(rest);
    before_prctl(option, a, b);
    return REAL(prctl)(option, a, b, c, d);
}

EXPORT long syscall(long sysno, ...)
{
    va_list rest;
    va_start(rest, sysno);
    long a = va_arg(rest, long), b = va_arg(rest, long), c = va_arg(rest, long),
         d = va_arg(rest, long), e = va_arg(rest, long), f = va_arg(rest, long);
    va_end(rest);
    if (sysno == SYS_seccomp)
        before_seccomp(a, b, c);
    else if (sysno == SYS_prctl)
        before_prctl((int)a, b, c);
    return REAL(syscall)(sysno, a, b, c, d, e, f);
}
