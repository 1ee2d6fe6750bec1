/* A program that is hard on a recorder, in the way that its first argument names. It knows nothing
 * of memgc. Tests look for the blocks of keep_blocks() in its traces. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, POOLFULS = 300000 /* more blocks than the recorder's pool can hold */ };

static char **arguments;

/* Hides a block from the optimiser. */
static void *escape(void *block)
{
    static _Thread_local void *volatile last;
    last = block;
    return last;
}

/* Compilers must keep these as functions of their own, under these names. */
#define SITE __attribute__((noinline, used))

SITE static void keep_blocks(long count)
{
    for (long i = 0; i < count; i++)
        escape(malloc(104));
}

SITE static void churn_blocks(long count)
{
    for (long i = 0; i < count; i++)
        free(escape(malloc(24)));
}

static void check(int succeeded, const char *what)
{
    if (!succeeded)
        err(EXIT_FAILURE, "%s", what);
}

static void reap(pid_t child)
{
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "child");
}

static void fork_to_keep(long count)
{
    pid_t child = fork();
    if (child == 0) {
        keep_blocks(count);
        _exit(0);
    }
    reap(child);
}

/* Says that it has got here, and waits for the test to create the file `go`. */
static void wait_for_test(void)
{
    FILE *ready = fopen("ready.new", "w");
    check(ready && fprintf(ready, "%d\n", getpid()) > 0 && fclose(ready) == 0, "ready");
    check(rename("ready.new", "ready") == 0, "ready");
    alarm(120);
    while (access("go", F_OK) != 0)
        poll(NULL, 0, 10);
}

static void keep(void)
{
    keep_blocks(strtol(arguments[2], NULL, 10));
}

static void flood(void)
{
    churn_blocks(POOLFULS);
    puts("finished");
}

static void wait_then_flood(void)
{
    keep_blocks(100);
    wait_for_test();
    flood();
}

/* More deaths than the pool has room for. */
static void wait_then_free(void)
{
    static void *volatile blocks[200000];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        blocks[i] = malloc(8);
    wait_for_test();
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        free(blocks[i]);
}

static void die(void)
{
    keep_blocks(1000);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    int signal = (int)strtol(arguments[2], NULL, 10);
    if (signal)
        raise(signal);
    _exit(7);
}

static atomic_bool stopping;

static void *churn_until_stopped(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (!stopping) {
        churn_blocks(100);
        sched_yield();
    }
    return NULL;
}

static void fork_among_threads(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn_until_stopped, "churner");
    keep_blocks(7);
    for (int i = 0; i < 10; i++)
        fork_to_keep(100);
    stopping = true;
    for (size_t i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *flood_a_share(void *name)
{
    pthread_setname_np(pthread_self(), name);
    churn_blocks(POOLFULS / 50);
    return NULL;
}

/* More threads than the pool has lanes. */
static void crowd(void)
{
    pthread_t threads[50];
    for (size_t i = 0; i < 50; i++)
        check(pthread_create(&threads[i], NULL, flood_a_share, "worker") == 0, "thread");
    for (size_t i = 0; i < 50; i++)
        pthread_join(threads[i], NULL);
}

static void spawn_and_exec(void)
{
    char *command[] = {arguments[0], "keep", "10", NULL};
    keep_blocks(1);
    pid_t child;
    check(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0, "posix_spawn");
    reap(child);

    command[2] = "100";
    pid_t (*volatile share_memory)(void) = vfork; /* the linter would not have it called by name */
    child = share_memory();
    if (child == 0) {
        execv(command[0], command);
        _exit(1);
    }
    reap(child);

    keep_blocks(1);
    command[2] = "1000";
    execv(command[0], command);
    check(0, "execv");
}

/* No fork handler runs. */
static void fork_behind_libc(void)
{
    keep_blocks(5);
    pid_t child = _Fork();
    if (child == 0) {
        churn_blocks(POOLFULS / 10);
        _exit(0);
    }
    reap(child);
    keep_blocks(5);
}

static void daemonise(void)
{
    keep_blocks(1);
    int folder = open(".", O_PATH);
    check(daemon(0, 0) == 0 && fchdir(folder) == 0, "daemon");
    closefrom(0);
    wait_for_test();
    check(chdir("/") == 0, "chdir");
    keep_blocks(20);
    fork_to_keep(300);
}

static void reuse_descriptors(void)
{
    keep_blocks(50);
    closefrom(0);
    for (int i = 0; i < 600; i++)
        check(open("theirs", O_WRONLY | O_CREAT | O_APPEND, 0666) == i, "open");
    churn_blocks(POOLFULS / 10);
    keep_blocks(50);
}

static void drop_privileges(void)
{
    clearenv();
    check(chroot(".") == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0, "setuid");
    keep_blocks(1);
    fork_to_keep(10);
}

static void fork_without_descriptors(void)
{
    keep_blocks(1);
    check(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0}) == 0, "setrlimit");
    fork_to_keep(10);
}

static void scribble(void)
{
    keep_blocks(10);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    while (fgets(line, sizeof line, maps) && !strstr(line, "memfd:memgc"))
        ;
    char *rest;
    uintptr_t start = strtoul(line, &rest, 16);
    memset((void *)start, 0x55, strtoul(rest + 1, NULL, 16) - start);
    flood();
}

SITE static void *leak_slowly(void)
{
    return escape(malloc(200));
}

SITE static void *fill_cache(size_t bytes)
{
    return escape(malloc(bytes));
}

/* serve REQUESTS EVERY: leaks in one request of EVERY beside a steady cache, and is then killed. */
static void serve(void)
{
    static void *cache[100];
    long requests = strtol(arguments[2], NULL, 10), every = strtol(arguments[3], NULL, 10);
    unsigned random = 1;
    keep_blocks(30);
    for (long i = 0; i < requests; i++) {
        churn_blocks(3);
        void **entry = &cache[rand_r(&random) % 100];
        free(*entry);
        *entry = fill_cache(16 + rand_r(&random) % 500);
        if (i % every == 0)
            leak_slowly();
    }
    raise(SIGKILL);
}

/* Makes 40 MB resident, a block at a time. With an argument, it is then killed. */
static void swell(void)
{
    for (int i = 0; i < 40000; i++)
        escape(memset(fill_cache(1000), 1, 1000));
    if (arguments[2])
        raise(SIGKILL);
}

static void *swell_alone(void *main_thread)
{
    check(pthread_join(*(pthread_t *)main_thread, NULL) == 0, "pthread_join");
    swell();
    exit(EXIT_SUCCESS);
}

static void swell_without_main(void)
{
    static pthread_t main_thread, thread;
    main_thread = pthread_self();
    check(pthread_create(&thread, NULL, swell_alone, &main_thread) == 0, "pthread_create");
    pthread_exit(NULL);
}

/* glibc makes the process's first thread for this timer. */
static void use_a_timer_thread(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD};
    check(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "timer_create");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        {"crowd", crowd},
        {"daemonise", daemonise},
        {"die", die},
        {"drop-privileges", drop_privileges},
        {"flood", flood},
        {"fork-among-threads", fork_among_threads},
        {"fork-behind-libc", fork_behind_libc},
        {"fork-without-descriptors", fork_without_descriptors},
        {"keep", keep},
        {"reuse-descriptors", reuse_descriptors},
        {"scribble", scribble},
        {"serve", serve},
        {"spawn-and-exec", spawn_and_exec},
        {"swell", swell},
        {"swell-without-main", swell_without_main},
        {"use-a-timer-thread", use_a_timer_thread},
        {"wait-then-flood", wait_then_flood},
        {"wait-then-free", wait_then_free},
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++)
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return EXIT_SUCCESS;
        }
    errx(2, "no such way");
}
