/* Spends known amounts of processor time, while it checks that its signals, timers and blocking
 * calls behave as if nobody were sampling it. */
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define SITE __attribute__((noinline, used))

static atomic_int deliveries[NSIG];

static void check(bool holds, const char *what)
{
    if (!holds)
        err(EXIT_FAILURE, "%s", what);
}

static long clock_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define USED_MS clock_ms(CLOCK_THREAD_CPUTIME_ID)
#define WALL_MS clock_ms(CLOCK_MONOTONIC)

/* A macro, since an inlined function would be the samples' site. A busy kernel may end a thread's
 * turn when that reads its own clock, so one that read it often could miss every tick. */
#define SPIN(ms)                                              \
    for (long end = USED_MS + (ms); USED_MS < end;)           \
        for (long lap_end = WALL_MS + 10; WALL_MS < lap_end;) \
            for (volatile int i = 0; i < 200000; i++)

SITE static void *spin_300_with_signals_blocked(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    SPIN(300);
    sigdelset(&all, SIGPROF);
    check(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0, "a signal is pending");
    return unused;
}

SITE static int spin_100_between_blocking_calls(void *unused)
{
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &own, NULL);
    for (int round = 0; round < 50; round++) {
        SPIN(round % 10 == 0 ? 20 : 0); /* the kernel's tick can miss bursts that are shorter */
        check(poll(NULL, 0, 1) == 0, "poll");
        check(nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) == 0, "nanosleep");
    }
    return unused != NULL;
}

SITE static void spin_200_in_a_child(void)
{
    SPIN(200);
}

static void count(int signal)
{
    deliveries[signal]++;
}

int main(void)
{
    for (int signal = 1; signal < NSIG; signal++)
        if (signal != SIGCHLD)
            sigaction(signal, &(struct sigaction){.sa_handler = count, .sa_flags = SA_RESTART},
                      NULL);
    struct timeval period = {.tv_usec = 10000};
    setitimer(ITIMER_PROF, &(struct itimerval){period, period}, NULL);

    pthread_t posix_thread;
    thrd_t c11_thread;
    check(pthread_create(&posix_thread, NULL, spin_300_with_signals_blocked, NULL) == 0, "create");
    check(thrd_create(&c11_thread, spin_100_between_blocking_calls, NULL) == thrd_success,
          "create");
    check(setgid(getgid()) == 0, "setgid"); /* glibc signals every thread for this */
    pthread_join(posix_thread, NULL);
    thrd_join(c11_thread, NULL);

    struct itimerval timer;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, &timer);
    check(timer.it_interval.tv_usec == period.tv_usec, "the timer has been changed");
    for (int signal = 1; signal < NSIG; signal++)
        check((deliveries[signal] > 0) == (signal == SIGPROF), "the wrong signals came");

    int status;
    pid_t child = fork();
    if (child == 0) {
        spin_200_in_a_child();
        _exit(0);
    }
    return waitpid(child, &status, 0) != child || status != 0;
}
