#include "tools/target/thread.h"

#include "base/clock.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"
#include "tools/target/proc.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STOP_TIMEOUT_NS (2 * NS_PER_SECOND)
enum { POLL_NS = 100000, SYSTEM_CALL_TRAP = SIGTRAP | 0x80 };

static bool get_registers(pid_t id, struct user_regs_struct *registers)
{
    struct iovec vector = {registers, sizeof *registers};
    return ptrace(PTRACE_GETREGSET, id, (long)NT_PRSTATUS, &vector) == 0;
}

bool thread_set_registers(pid_t id, const struct user_regs_struct *registers)
{
    struct iovec vector = {(void *)registers, sizeof *registers};
    return ptrace(PTRACE_SETREGSET, id, (long)NT_PRSTATUS, &vector) == 0;
}

/* WNOWAIT leaves the stop pending. Otherwise its signal would be lost if the tracer died. */
int thread_await_change(pid_t id, uint64_t deadline_ns, uint64_t poll_ns, siginfo_t *change)
{
    sigset_t child, before;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, &before);
    int error = 0;
    for (*change = (siginfo_t){0}; !error && change->si_pid == 0;) {
        uint64_t now_ns = monotonic_ns();
        struct timespec wait = timespec_of(MIN(poll_ns, deadline_ns - now_ns));
        if (waitid(P_PID, id, change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            error = -ESRCH;
        else if (change->si_pid == 0 && now_ns > deadline_ns)
            error = -ETIMEDOUT;
        else if (change->si_pid == 0)
            sigtimedwait(&child, NULL, &wait);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

int thread_await(pid_t id, uint64_t deadline_ns, int *signal)
{
    siginfo_t change;
    int error = thread_await_change(id, deadline_ns, POLL_NS, &change);
    if (error)
        return error;
    if (change.si_code != CLD_TRAPPED) {
        waitpid(id, NULL, WNOHANG | __WALL); /* so that its parent is told */
        return -ESRCH;
    }
    *signal = change.si_status & 0xff;
    if (change.si_status >> 8 == PTRACE_EVENT_STOP)
        return THREAD_HALTED;
    return *signal == SYSTEM_CALL_TRAP ? THREAD_AT_SYSTEM_CALL : THREAD_HAS_SIGNAL;
}

/* Any other stop cancels PTRACE_INTERRUPT, so that is repeated after each. */
int thread_halt(struct stopped_thread *thread)
{
    uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
    int event = THREAD_AT_SYSTEM_CALL, signal = 0;
    ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L);
    while ((event = thread_await(thread->id, deadline_ns, &signal)) > THREAD_HALTED) {
        ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L);
        ptrace(PTRACE_CONT, thread->id, 0L, event == THREAD_HAS_SIGNAL ? (long)signal : 0L);
    }
    if (event < 0)
        return event;
    thread->is_suspended = signal != SIGTRAP;
    if (!get_registers(thread->id, &thread->registers))
        return -ESRCH;
    if (!thread->is_suspended && machine_hide_interruption(&thread->registers))
        thread_set_registers(thread->id, &thread->registers);
    return 0;
}

int thread_stop(pid_t id, struct stopped_thread *thread)
{
    if (!machine_is_known)
        return -ENOSYS;
    *thread = (struct stopped_thread){.id = id};
    /* Without this option, a stop at a system call becomes a SIGTRAP if the tracer dies. */
    if (ptrace(PTRACE_SEIZE, id, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0)
        return thread_halt(thread);
    int error = errno;
    char state = proc_state(id);
    return state == 0 || state == 'Z' || state == 'X' ? -ESRCH : -error;
}

void thread_release(const struct stopped_thread *thread)
{
    int signal;
    /* That fails if it has been killed, and its parent then waits for us to see it end. */
    if (ptrace(PTRACE_DETACH, thread->id, 0L, 0L) != 0)
        thread_await(thread->id, monotonic_ns() + STOP_TIMEOUT_NS, &signal);
}

bool thread_is_uninterruptible(pid_t id)
{
    char *text = proc_text(id, "syscall"), *rest = text;
    long number = text ? strtol(text, &rest, 10) : 0;
    bool is_in_call = rest != text;
    uint64_t arguments[4] = {0};
    for (size_t i = 0; is_in_call && i < LENGTH_OF(arguments); i++)
        arguments[i] = strtoull(rest, &rest, 16);
    free(text);
    if (!is_in_call)
        return false;
    switch (number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
        return true;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL;
    default:
        return proc_state(id) == 'D';
    }
}

static bool holds(const struct stopped_threads *threads, pid_t id)
{
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].id == id)
            return true;
    return false;
}

/* Returns how many more it has stopped, or -errno. */
static int stop_the_rest(pid_t pid, struct stopped_threads *threads)
{
    pid_t *ids;
    size_t count = proc_threads(pid, &ids), before = threads->count;
    threads->items = must_realloc(threads->items, before + count + 1, sizeof *threads->items);
    int error = 0;
    for (size_t i = 0; i < count && (!error || error == -ESRCH); i++) {
        if (holds(threads, ids[i]))
            continue;
        error = thread_stop(ids[i], &threads->items[threads->count]);
        threads->count += !error;
    }
    free(ids);
    return error && error != -ESRCH ? error : (int)(threads->count - before);
}

int threads_stop(pid_t pid, struct stopped_threads *threads)
{
    *threads = (struct stopped_threads){0};
    int result;
    while ((result = stop_the_rest(pid, threads)) > 0)
        ;
    if (result == 0 && threads->count == 0)
        result = -ESRCH;
    if (result < 0)
        threads_release(threads);
    return result;
}

/* The leader comes last, since its end is not reported before the others'. */
void threads_release(struct stopped_threads *threads)
{
    while (threads->count > 0)
        thread_release(&threads->items[--threads->count]);
    free(threads->items);
    threads->items = NULL;
}
