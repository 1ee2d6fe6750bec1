/* Signals, children, the loader, coroutines and threads. */
#include "tests/harmless/behaviour.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static void idle_in_epoll(void)
{
    int poller = MUST(epoll_create1(EPOLL_CLOEXEC));
    SAW_WAIT(epoll_wait(poller, &(struct epoll_event){0}, 1, wait_ms));
    close(poller);
}

static volatile sig_atomic_t handled;

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static void signal_parent_on_request(void)
{
    sigset_t request;
    sigemptyset(&request);
    sigaddset(&request, SIGUSR1);
    if (sigwaitinfo(&request, NULL) == SIGUSR1 && usleep(2000) == 0)
        sigqueue(getppid(), SIGRTMIN, (union sigval){0});
}

/* Real-time signals are queued, so one too many would be counted. */
BEHAVIOUR(each_signal_comes_once, ORDINARY)
{
    static pid_t child;
    sigset_t both, none;
    sigemptyset(&none);
    if (is_first_step) {
        both = none;
        sigaddset(&both, SIGUSR1);
        sigaddset(&both, SIGRTMIN);
        sigprocmask(SIG_BLOCK, &both, NULL);
        signal(SIGRTMIN, count_signal);
        child = repeat_in_child(signal_parent_on_request);
    }
    handled = 0;
    kill(child, SIGUSR1);
    SAW(sigsuspend(&none));
    sigprocmask(SIG_BLOCK, NULL, &both);
    saw("handled %d, blocked %d %d", handled, sigismember(&both, SIGRTMIN),
        sigismember(&both, SIGTERM));
}

static void stay_in_handler(int signal)
{
    (void)signal;
    behaviour_run_here();
}

/* As the workers of PostgreSQL do, which are forked in one. */
BEHAVIOUR(life_inside_a_handler, ORDINARY)
{
    static bool is_inside;
    if (!is_inside) {
        is_inside = true;
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGUSR1);
        sigprocmask(SIG_BLOCK, &signals, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_in_handler}, NULL);
        raise(SIGUSR1);
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
    }
    idle_in_epoll();
}

/* Not during the first step, in which libc blocks signals to make a thread or a child. */
static void signal_parent(void)
{
    if (access("ready", F_OK) == 0)
        kill(getppid(), SIGWINCH);
    usleep(300);
}

BEHAVIOUR(ignored_signals, ORDINARY)
{
    if (is_first_step) {
        repeat_in_child(signal_parent);
        repeat_in_thread(idle_in_epoll);
    }
    idle_in_epoll();
}

/* The first call, which repeat_in_thread() makes itself, returns at once. */
static void wait_for_ever_in_epoll(void)
{
    static int poller;
    if (!poller)
        poller = MUST(epoll_create1(EPOLL_CLOEXEC));
    else
        SAW(epoll_wait(poller, &(struct epoll_event){0}, 1, -1));
}

/* After an attach, each of these samples is taken on a spare stack. */
BEHAVIOUR(ignored_signals_during_samples, ORDINARY)
{
    if (is_first_step) {
        repeat_in_child(signal_parent);
        repeat_in_thread(wait_for_ever_in_epoll);
    }
    for (int i = 0; i < 200; i++) {
        void *volatile block = malloc(4 << 20);
        free(block);
    }
    SAW(usleep(2000));
}

BEHAVIOUR(children, ORDINARY)
{
    if (is_first_step)
        repeat_in_thread(idle_in_epoll);
    int status = 0;
    pid_t child = MUST(fork());
    if (child == 0)
        _exit(usleep(5000) + 7);
    SAW(wait(&status) == child);
    saw("status %#x", status);
    SAW(waitpid(-1, NULL, WNOHANG));
}

BEHAVIOUR(programs, ORDINARY)
{
    int status = 0;
    pid_t child;
    SAW(posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", "exit 5", NULL}, environ));
    SAW(waitpid(child, &status, 0) == child);
    saw("status %#x", status);
    SAW(usleep(10000));
}

static void *wait_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* The kernel has execve() wait for the other threads to end, and so for their tracer. */
BEHAVIOUR(exec_among_threads, MAY_REFUSE_ATTACH | MAY_REFUSE_SNAPSHOT)
{
    if (!is_first_step)
        MUST(execl("/proc/self/exe", "behave", "exec_among_threads", NULL));
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    SAW(sigisemptyset(&blocked));
    for (int i = 0; i < 32; i++)
        SAW(pthread_create(&(pthread_t){0}, NULL, wait_for_ever, NULL));
    SAW(usleep(wait_ms * 1000));
}

static sem_t job, job_done;

/* The constructor of plugin.c calls this, with the loader's lock held. */
__attribute__((visibility("default"))) void await_worker(void);

void await_worker(void)
{
    sem_post(&job);
    SAW(sem_wait(&job_done));
}

static void *work(void *unused)
{
    while (sem_wait(&job) == 0 && usleep(10000) == 0)
        sem_post(&job_done);
    saw("the worker was interrupted");
    return unused;
}

BEHAVIOUR(constructor_that_waits, ORDINARY)
{
    if (is_first_step) {
        sem_init(&job, 0, 0);
        sem_init(&job_done, 0, 0);
        MUST(-pthread_create(&(pthread_t){0}, NULL, work, NULL));
    }
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    MUST(plugin ? dlclose(plugin) : -1);
    SAW(usleep(5000));
}

/* Under glibc 2.43 the program is stopped and copied, but the second heap is not understood. */
BEHAVIOUR(second_libc, MAY_REFUSE_SNAPSHOT)
{
    if (is_first_step)
        MUST(dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW) ? 0 : -1);
    idle_in_epoll();
}

/* The coroutine's stack lies just above `canary`, which a borrowed thread would overwrite. */
BEHAVIOUR(coroutine_on_a_local_array, ORDINARY)
{
    struct {
        char canary[32 * 1024], stack[16 * 1024];
    } local;
    memset(local.canary, 1, sizeof local.canary);
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = local.stack, .ss_size = sizeof local.stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, idle_in_epoll, 0);
    swapcontext(&caller, &coroutine);
    SAW(memcmp(local.canary, local.canary + 1, sizeof local.canary - 1));
    SAW(usleep(5000));
}

BEHAVIOUR(large_local_buffer, ORDINARY)
{
    char buffer[1 << 20];
    explicit_bzero(buffer, sizeof buffer);
    SAW(usleep(10000));
}

static void *allocate(void *argument)
{
    void *volatile block = malloc(1000);
    usleep(200);
    free(block);
    return argument;
}

BEHAVIOUR(thread_churn, ORDINARY)
{
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        SAW(pthread_create(&threads[i], NULL, allocate, (void *)i));
    for (size_t i = 0; i < THREADS; i++) {
        void *result = NULL;
        SAW(pthread_join(threads[i], &result) == 0 && result == (void *)i);
    }
    usleep(1000);
}
