#include "tools/target/thread.h"

#include "base/clock.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/target/machine.h"
#include "tools/target/resumption.h"
#include "tools/target/stub.h"
#include "tools/target/thread_reaper.h"
#include "tools/target/unfinishable_calls.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_TIMEOUT_NS (2 * NS_PER_SECOND)
enum { POLL_NS = 100000, SYSTEM_CALL_TRAP = SIGTRAP | 0x80 };

/* Until we have seen a thread stop and have mended its registers, our death would leave it with
 * EINTR. So of those to which that can happen, only this many are being stopped at a time. */
enum { MOST_AT_RISK = 16 };

enum { DISK_PATIENCE_NS = 250000000, DISK_POLL_US = 1000 };

/* That of the timers of --cpu. glibc keeps it from the program. */
enum { CPU_SAMPLE_SIGNAL = __SIGRTMIN + 1 };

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

const struct user_regs_struct *thread_next_registers(const struct stopped_thread *thread)
{
    return thread->resumption ? &thread->resumption->registers : &thread->registers;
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
static int await_halt(struct stopped_thread *thread)
{
    uint64_t deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
    int event = THREAD_AT_SYSTEM_CALL, signal = 0;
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

int thread_halt(struct stopped_thread *thread)
{
    ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L);
    return await_halt(thread);
}

static bool has_ended(char state)
{
    return state == 0 || state == 'Z' || state == 'X';
}

static bool is_at_risk(const struct thread_activity *activity)
{
    return activity->state == 'R' || call_is_ended_by_wakeup(activity->call.number);
}

static int begin_stop(pid_t id)
{
    if (!machine_is_known)
        return -ENOSYS;
    /* Without this option, a stop at a system call becomes a SIGTRAP if the tracer dies. */
    int error = ptrace(PTRACE_SEIZE, id, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0 ? 0 : errno;
    /* It may be ours already: a thread that executes a program takes the id of the first. */
    if (ptrace(PTRACE_INTERRUPT, id, 0L, 0L) == 0 || !error)
        return 0;
    return has_ended(proc_state(id)) ? -ESRCH : -error;
}

static int end_stop(const struct modules *modules, struct stopped_thread *thread)
{
    int error = await_halt(thread);
    if (!error && !thread->is_suspended)
        thread->resumption = resumption_prepare(modules, thread);
    return error;
}

static struct stopped_thread thread_to_stop(struct thread_activity activity,
                                            struct processor_clocks *clocks)
{
    if (is_at_risk(&activity) || activity.state == 'D')
        thread_activity_time(&activity, clocks);
    return (struct stopped_thread){.id = activity.id, .activity = activity};
}

int thread_stop(const struct modules *modules, pid_t id, struct stopped_thread *thread)
{
    struct processor_clocks clocks = {0};
    stub_address(modules); /* now, and not while the thread is stopped */
    *thread = thread_to_stop(thread_activity_read(id), &clocks);
    free(clocks.items);
    int error = begin_stop(id);
    return error ? error : end_stop(modules, thread);
}

void thread_run_on(struct stopped_thread *thread)
{
    free(thread->resumption);
    thread->resumption = NULL;
    thread->activity.sleeps = -1;
    ptrace(PTRACE_CONT, thread->id, 0L, 0L);
}

int thread_stop_again(const struct modules *modules, struct stopped_thread *thread)
{
    ptrace(PTRACE_INTERRUPT, thread->id, 0L, 0L);
    return end_stop(modules, thread);
}

static bool is_cpu_sample(const siginfo_t *signal)
{
    return signal->si_signo == CPU_SAMPLE_SIGNAL && signal->si_code == SI_TIMER;
}

static bool has_cpu_sample_pending(pid_t id)
{
    siginfo_t pending[4];
    struct __ptrace_peeksiginfo_args wanted = {.nr = LENGTH_OF(pending)};
    uint64_t blocked;
    for (long count = ptrace(PTRACE_PEEKSIGINFO, id, &wanted, pending); count-- > 0;)
        if (is_cpu_sample(&pending[count]))
            return ptrace(PTRACE_GETSIGMASK, id, sizeof blocked, &blocked) == 0 &&
                   !(blocked >> (CPU_SAMPLE_SIGNAL - 1) & 1);
    return false;
}

/* A timer of --cpu can fire for the time that a thread has spent on the stop, and its handler would
 * end the call that is to start again. Returns the signal with which to let the thread go. */
static long discard_cpu_samples(const struct stopped_thread *thread)
{
    if (thread->is_suspended || !machine_view(thread_next_registers(thread)).was_waiting)
        return 0;
    while (has_cpu_sample_pending(thread->id)) {
        int signal = 0;
        siginfo_t info;
        ptrace(PTRACE_SYSCALL, thread->id, 0L, 0L);
        int event = thread_await(thread->id, monotonic_ns() + STOP_TIMEOUT_NS, &signal);
        /* A timer that has been deleted takes its signal back, and the thread then enters its
         * call. To be let go in there would interrupt that. */
        struct user_regs_struct registers;
        if (event == THREAD_AT_SYSTEM_CALL && get_registers(thread->id, &registers)) {
            machine_postpone_call(&registers);
            thread_set_registers(thread->id, &registers);
        }
        if (event != THREAD_HAS_SIGNAL || ptrace(PTRACE_GETSIGINFO, thread->id, 0L, &info) != 0)
            break;
        if (!is_cpu_sample(&info))
            return signal;
    }
    return 0;
}

/* Returns false if the thread has been killed. Its parent then waits for us to see it end. */
static bool detach(struct stopped_thread *thread)
{
    if (thread->resumption)
        resumption_update(thread->resumption, thread->id);
    long signal = discard_cpu_samples(thread);
    free(thread->resumption);
    thread->resumption = NULL;
    return ptrace(PTRACE_DETACH, thread->id, 0L, signal) == 0;
}

static void await_end(pid_t id)
{
    thread_await(id, monotonic_ns() + STOP_TIMEOUT_NS, &(int){0});
}

void thread_release(struct stopped_thread *thread)
{
    bool is_alive = detach(thread);
    threads_release(&thread->held);
    if (!is_alive)
        await_end(thread->id);
}

static bool is_slow_to_stop(const struct thread_activity *activity)
{
    return activity->state == 'D' && activity->call.number >= 0;
}

bool thread_is_uninterruptible(const struct thread_activity *activity)
{
    return is_in_unfinishable_call(activity) || is_slow_to_stop(activity);
}

/* Threads are stopped in this order, and let go in the reverse one. */
enum turn { TURN_SLOW, TURN_OTHER, TURN_ADDRESSEE_AT_RISK, TURN_ADDRESSEE, TURN_COUNT };

static enum turn turn_of(const struct thread_activity *activity)
{
    if (!activity->is_addressee)
        return is_slow_to_stop(activity) ? TURN_SLOW : TURN_OTHER;
    return is_at_risk(activity) ? TURN_ADDRESSEE_AT_RISK : TURN_ADDRESSEE;
}

/* A thread that ends meanwhile is no error. */
static bool note_error(int *first_error, int error)
{
    if (error && error != -ESRCH && !*first_error)
        *first_error = error;
    return error;
}

/* The others run on while the slow ones are waited for. */
static size_t batch_length(struct stopped_thread *const *order, size_t count)
{
    bool is_slow = turn_of(&order[0]->activity) == TURN_SLOW;
    size_t length = 0;
    for (size_t at_risk = 0; length < count && at_risk < MOST_AT_RISK &&
                             is_slow == (turn_of(&order[length]->activity) == TURN_SLOW);)
        at_risk += is_at_risk(&order[length++]->activity);
    return length;
}

/* Stops the list's threads from `first` on, many at once, since each may have to wait for a
 * processor. Those that it has not stopped leave the list. Returns 0 or -errno. */
static int stop_together(const struct modules *modules, struct stopped_threads *threads,
                         size_t first)
{
    struct stopped_thread **order = must_alloc(threads->count + 1, sizeof(void *));
    size_t count = 0, begun = 0, ended = 0;
    for (enum turn turn = 0; turn < TURN_COUNT; turn++)
        for (size_t i = first; i < threads->count; i++)
            if (turn_of(&threads->items[i].activity) == turn)
                order[count++] = &threads->items[i];

    int error = 0;
    struct thread_reaper reaper;
    thread_reaper_start(&reaper, threads);
    while (ended < count) {
        for (size_t end = begun + batch_length(order + begun, count - begun); begun < end; begun++)
            if (error || note_error(&error, begin_stop(order[begun]->id)))
                order[begun]->id = 0;
        for (; ended < begun; ended++)
            if (order[ended]->id && note_error(&error, end_stop(modules, order[ended])))
                order[ended]->id = 0;
    }
    thread_reaper_end(&reaper);
    free(order);

    size_t kept = first;
    for (size_t i = first; i < threads->count; i++)
        if (threads->items[i].id)
            threads->items[kept++] = threads->items[i];
    threads->count = kept;
    return error;
}

/* Adds to the list the threads that are `wanted` and not yet in it, and stops none of them. */
static void add_threads(const struct modules *modules, struct stopped_threads *threads,
                        bool (*wanted)(const struct thread_activity *), pid_t left_out)
{
    struct map known = {0};
    for (size_t i = 0; i < threads->count; i++)
        map_set(&known, threads->items[i].id, 1);
    pid_t *ids;
    size_t count = proc_threads(modules->pid, &ids);
    threads->items =
        must_realloc(threads->items, threads->count + count + 1, sizeof *threads->items);
    struct processor_clocks clocks = {0};
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == left_out || map_get(&known, ids[i]))
            continue;
        struct thread_activity activity = thread_activity_read(ids[i]);
        if (!has_ended(activity.state) && !activity.is_kernel_worker && wanted(&activity))
            threads->items[threads->count++] = thread_to_stop(activity, &clocks);
    }
    free(clocks.items);
    free(ids);
    map_free(&known);
}

static bool is_any(const struct thread_activity *activity)
{
    (void)activity;
    return true;
}

/* A service may always have some thread that waits for a disk. It can be stopped all the same, as
 * long as those waits end. */
static bool is_stuck(const struct thread_activity *activity, uint64_t deadline_ns)
{
    while (thread_activity_new_sleeps(activity) <= 0 && proc_state(activity->id) == 'D') {
        if (monotonic_ns() > deadline_ns)
            return true;
        usleep(DISK_POLL_US);
    }
    return false;
}

static pid_t find_obstacle(const struct stopped_threads *threads, size_t first)
{
    uint64_t deadline_ns = monotonic_ns() + DISK_PATIENCE_NS;
    for (size_t i = first; i < threads->count; i++) {
        const struct thread_activity *activity = &threads->items[i].activity;
        if (is_in_unfinishable_call(activity) ||
            (is_slow_to_stop(activity) && is_stuck(activity, deadline_ns)))
            return activity->id;
    }
    return 0;
}

int threads_stop(const struct modules *modules, struct stopped_threads *threads)
{
    size_t before = threads->count;
    stub_address(modules); /* now, and not while threads are stopped */
    int error = 0;
    while (!error) {
        size_t first = threads->count;
        add_threads(modules, threads, is_any, 0);
        if (threads->count == first)
            break;
        threads->obstacle = find_obstacle(threads, first);
        if (threads->obstacle)
            threads->count = first;
        error = threads->obstacle ? -EBUSY : stop_together(modules, threads, first);
    }
    if (!error && threads->count == 0)
        error = -ESRCH;
    if (error)
        threads_release(threads);
    return error ? error : (int)(threads->count - before);
}

/* Such a thread holds no lock of malloc's, so another can allocate while it is held. */
static bool needs_shield(const struct thread_activity *activity)
{
    return activity->state == 'S' && is_at_risk(activity) && !thread_is_uninterruptible(activity);
}

int thread_stop_shielded(const struct modules *modules, pid_t id, struct stopped_thread *thread)
{
    struct stopped_threads held = {0};
    stub_address(modules);
    if (thread_activity_read(id).is_addressee)
        add_threads(modules, &held, needs_shield, id);
    int error = stop_together(modules, &held, 0);
    /* One that has woken since may be anywhere, and hold any lock. */
    for (size_t i = held.count; i-- > 0;) {
        if (!machine_view(thread_next_registers(&held.items[i])).was_waiting ||
            !call_is_ended_by_wakeup(machine_view(&held.items[i].registers).system_call)) {
            thread_release(&held.items[i]);
            held.items[i] = held.items[--held.count];
        }
    }
    struct thread_reaper reaper;
    thread_reaper_start(&reaper, &held);
    if (!error)
        error = thread_stop(modules, id, thread);
    thread_reaper_end(&reaper);
    if (error)
        threads_release(&held);
    else
        thread->held = held;
    return error;
}

void threads_release(struct stopped_threads *threads)
{
    for (enum turn turn = TURN_COUNT; turn-- > 0;)
        for (size_t i = 0; i < threads->count; i++)
            if (threads->items[i].id && turn_of(&threads->items[i].activity) == turn &&
                detach(&threads->items[i]))
                threads->items[i].id = 0;
    /* The end of the first thread is not reported before the others'. */
    for (; threads->count > 0; threads->count--)
        if (threads->items[threads->count - 1].id)
            await_end(threads->items[threads->count - 1].id);
    free(threads->items);
    threads->items = NULL;
}
