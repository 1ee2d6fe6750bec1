/* Each thread gets a timer on its own processor clock. Such a timer fires only while its thread
 * runs, and the kernel raises the signal on the way back to user code, so no blocking call is
 * interrupted. The program's own timers, ITIMER_PROF among them, are left alone.
 *
 * The signal is the one that glibc reserves for setuid() across threads. glibc does not let a
 * program handle, block or wait for it, so every signal that the program can name is still its own,
 * and threads that block them all are sampled too. glibc's handler ignores what glibc did not
 * send, and ours hands it the rest.
 */
#include "runtime/preload/cpu_timers.h"

#include "base/hash.h"
#include "runtime/loader/exports.h"
#include "runtime/preload/old_glibc.h"
#include "runtime/preload/sampled_call.h"
#include "runtime/preload/small_stacks.h"
#include "runtime/producer/sink_calls.h"
#include "runtime/unwind/spare_stack.h"

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

enum { SAMPLE_SIGNAL = __SIGRTMIN + 1 };

typedef void signal_handler(int signal, siginfo_t *info, void *ucontext);

/* As the kernel has it on x86-64 and aarch64. sigaction() refuses the signal. */
struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static _Atomic uint64_t sample_period_ns;
static struct kernel_action our_action;
static _Atomic uint64_t unblocked_signals; /* during our handler */
static signal_handler *_Atomic glibc_handler;
static atomic_bool glibc_has_claimed;
static atomic_int threads_starting; /* calls that are making a thread now */
static pthread_key_t timer_key;     /* holds a thread's timer, plus one */

/* A timer from an earlier recording deletes itself. Those of the threads that were found running
 * are listed, since they may never fire. */
static atomic_int recording_number;
static int *found_timers;
static size_t found_count;

static void exchange_action(int signal, const struct kernel_action *action,
                            struct kernel_action *old)
{
    syscall(SYS_rt_sigaction, signal, action, old, sizeof action->mask);
}

/* A sample in the trampoline of a patched function is one in that function. */
static void sample_context(ucontext_t *context, uint64_t period_ns)
{
#ifdef __x86_64__
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP], interrupted = *pc;
    *pc = (greg_t)entries_source_of((uintptr_t)interrupted);
    memgc_samples_cpu(context, period_ns);
    *pc = interrupted;
#else
    memgc_samples_cpu(context, period_ns);
#endif
}

/* All signals but the ignored ones are blocked, so that no handler can jump out of ours. */
static void set_our_action(uint64_t ignored)
{
    struct kernel_action action = our_action, old = {0};
    unblocked_signals = ignored;
    action.mask = ~ignored;
    exchange_action(SAMPLE_SIGNAL, &action, &old);
    if (old.handler != action.handler && old.flags & SA_SIGINFO) {
        glibc_handler = old.handler;
        glibc_has_claimed = true;
    }
}

static void follow_ignored_signals(void)
{
    uint64_t ignored = memgc_ignored_signals();
    if (ignored != unblocked_signals)
        set_our_action(ignored);
}

static void take_sample(int signal, siginfo_t *info, void *ucontext)
{
    KEEP_ERRNO;
    if (info->si_code == SI_TIMER && info->si_value.sival_int != recording_number)
        syscall(SYS_timer_delete, (long)info->si_timerid);
    else if (info->si_code == SI_TIMER)
        /* The kernel looks at these clocks once a tick, so several periods may have passed. */
        sample_context(ucontext, sample_period_ns * (1 + (uint64_t)info->si_overrun));
    else if (glibc_handler)
        glibc_handler(signal, info, ucontext);
    if (info->si_code == SI_TIMER) {
        follow_ignored_signals();
        sampled_call_finish(ucontext);
    }
}

static void claim_signal(void)
{
    struct kernel_action old = {0};
    exchange_action(SAMPLE_SIGNAL, NULL, &old);
    if (old.handler == take_sample)
        return;
    if (old.flags & SA_SIGINFO) {
        glibc_handler = old.handler;
        glibc_has_claimed = true;
    }
    set_our_action(memgc_ignored_signals());
}

/* glibc claims the signal as it makes its first thread. Returns whether it was taken back. */
static bool keep_signal(void)
{
    if (!sample_period_ns || glibc_has_claimed || glibc_is_single_threaded())
        return false;
    claim_signal();
    return glibc_has_claimed;
}

void memgc_cpu_check_signal(void)
{
    /* pthread_create() allocates just after it has claimed the signal. */
    if (keep_signal() && threads_starting == 0)
        memgc_producer_notice("CPU samples are missing from when glibc started a thread of its "
                              "own, as for aio or a timer, until the next allocation was sampled");
}

/* A handler returns through a stub of glibc's, which debuggers and unwinders know. We learn of it
 * by having glibc set another signal's action to what it is already. */
static void prepare_action(void)
{
    struct sigaction unchanged;
    struct kernel_action original, as_glibc_sets_it;
    exchange_action(SIGUSR1, NULL, &original);
    sigaction(SIGUSR1, NULL, &unchanged);
    sigaction(SIGUSR1, &unchanged, NULL);
    exchange_action(SIGUSR1, &original, &as_glibc_sets_it);

    const unsigned long has_restorer = 0x04000000;
    our_action = (struct kernel_action){
        .handler = take_sample,
        .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | (as_glibc_sets_it.flags & has_restorer),
        .restorer = as_glibc_sets_it.restorer,
    };
}

/* Returns the timer, or -1. */
static int time_thread(pid_t thread)
{
    /* The kernel's number for a thread's processor clock. */
    const clockid_t clock = (clockid_t)(~(unsigned)thread << 3 | 6);
    /* The recording may end at any moment. Its number is read first, so that a timer which is made
     * too late has the old one, and deletes itself. */
    int recording = recording_number;
    uint64_t period_ns = sample_period_ns;
    if (!period_ns)
        return -1;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = thread;
    event.sigev_value.sival_int = recording;
    int timer;
    if (syscall(SYS_timer_create, (long)clock, &event, &timer) != 0) {
        memgc_producer_notice("a thread gets no CPU samples: the system gave it no timer");
        return -1;
    }

    /* With a random phase, threads that live for less than a period get their share too. */
    struct itimerspec times = {.it_interval = timespec_of(period_ns),
                               .it_value = timespec_of(1 + hash_word(monotonic_ns()) % period_ns)};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer;
}

static void start_timer(void)
{
    if (sample_period_ns)
        pthread_setspecific(timer_key, (void *)((intptr_t)time_thread(gettid()) + 1));
}

static void delete_timer(void *value)
{
    syscall(SYS_timer_delete, (intptr_t)value - 1);
}

void memgc_cpu_start(uint64_t period_ns)
{
    found_count = 0;
    if (our_action.handler)
        pthread_setspecific(timer_key, NULL); /* a child inherits no timer */
    else if (period_ns && pthread_key_create(&timer_key, delete_timer) == 0)
        prepare_action();
    sample_period_ns = our_action.handler ? period_ns : 0;
    small_stacks_expect_signals(sample_period_ns > 0);
    if (sample_period_ns) {
        claim_signal();
        start_timer();
    }
}

/* Returns the calling thread's timer, or -1, and leaves its deletion to the caller. */
static int take_own_timer(void)
{
    int timer = (int)((intptr_t)pthread_getspecific(timer_key) - 1);
    pthread_setspecific(timer_key, NULL);
    return timer;
}

void memgc_cpu_find_threads(void)
{
    DIR *threads = sample_period_ns ? opendir("/proc/self/task") : NULL;
    if (sample_period_ns && !threads)
        memgc_producer_notice("the process has no /proc, so most threads get no CPU samples");
    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        int *timers = reallocarray(found_timers, found_count + 1, sizeof *timers);
        if (!timers)
            break;
        found_timers = timers;
        if (thread > 0)
            timers[found_count++] = thread == gettid() ? take_own_timer() : time_thread(thread);
    }
    if (threads)
        closedir(threads);
}

void memgc_cpu_stop(void)
{
    sample_period_ns = 0;
    recording_number++;
    while (found_count > 0)
        syscall(SYS_timer_delete, (long)found_timers[--found_count]);
}

/* What a new thread is to run. One of the routines is set. */
struct thread_start {
    void *(*posix_routine)(void *);
    thrd_start_t c11_routine;
    void *argument;
    bool has_small_stack;
};

/* Returns NULL if the thread is to start with no timer. */
static struct thread_start *wrap_start(struct thread_start start)
{
    memgc_record_sink(); /* another library's constructor may be here before ours */
    if (!sample_period_ns)
        return NULL;
    PRODUCER_GUARD;
    struct thread_start *copy = malloc(sizeof *copy);
    if (copy) {
        *copy = start;
        threads_starting++;
    }
    return copy;
}

__attribute__((noinline)) static void begin_thread(struct thread_start *start)
{
    if (start->has_small_stack)
        small_stacks_protect_thread();
    free(start);
    keep_signal();
    start_timer();
}

/* These end in a tail call, so that stacks show no frame of ours. */

static void *run_posix_thread(void *wrapped)
{
    struct thread_start start = *(struct thread_start *)wrapped;
    begin_thread(wrapped);
    return start.posix_routine(start.argument);
}

static int run_c11_thread(void *wrapped)
{
    struct thread_start start = *(struct thread_start *)wrapped;
    begin_thread(wrapped);
    return start.c11_routine(start.argument);
}

__attribute__((always_inline)) static inline int finish_create(struct thread_start *start,
                                                               int error)
{
    KEEP_FRAME_POINTER();
    if (error)
        free(start);
    keep_signal();
    threads_starting--;
    return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
                          void *(*start_routine)(void *), void *arg)
{
    pthread_attr_t adjusted;
    bool has_small_stack = false;
    if (attr) {
        attr = memcpy(&adjusted, attr, sizeof adjusted);
        has_small_stack = small_stacks_prepare_thread(&adjusted);
    }
    struct thread_start *start = wrap_start((struct thread_start){
        .posix_routine = start_routine, .argument = arg, .has_small_stack = has_small_stack});
    if (!start)
        return REAL(pthread_create)(thread, attr, start_routine, arg);
    return finish_create(start, REAL(pthread_create)(thread, attr, run_posix_thread, start));
}

EXPORT int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct thread_start *start =
        wrap_start((struct thread_start){.c11_routine = func, .argument = arg});
    if (!start)
        return REAL(thrd_create)(thr, func, arg);
    return finish_create(start, REAL(thrd_create)(thr, run_c11_thread, start));
}
