/* A program to attach to. Each argument names a loop, and gets a thread; the first gets the main
 * one. It makes the file `ready`, and runs until there is a file `stop`. It exits with 1 at the
 * first sign that it has been disturbed. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))
#define EXPECT(condition) ((condition) ? (void)0 : complain(#condition))

static void *volatile last;

static void complain(const char *condition)
{
    fprintf(stderr, "service: not so: %s (errno %d)\n", condition, errno);
    _exit(1);
}

NAMED static void leak_block(void)
{
    last = malloc(20000);
}

NAMED static void leak_mapping(void)
{
    last = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void leak(void)
{
    leak_block();
    leak_mapping();
    EXPECT(usleep(2000) == 0);
}

static void churn(void)
{
    for (size_t i = 0; i < 10000; i++) {
        void *volatile block = malloc(16 + i % 3000);
        free(block);
    }
}

/* Frees, bit by bit once there is a file `go`, 32 MiB that it took at first. */
static void shed(void)
{
    enum { BLOCKS = 4096, BYTES = 8192 };
    static void *blocks[BLOCKS];
    static size_t made, freed;
    for (; made < BLOCKS; made++)
        blocks[made] = memset(malloc(BYTES), 1, BYTES);
    for (int i = 0; i < 64 && freed < BLOCKS / 2 && access("go", F_OK) == 0; i++)
        free(blocks[freed++]);
    usleep(1000);
}

static void poll_events(void)
{
    int poller = epoll_create1(EPOLL_CLOEXEC);
    EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, 20) == 0);
    close(poller);
}

static void await_signal(void)
{
    sigset_t none;
    sigemptyset(&none);
    EXPECT(sigtimedwait(&none, NULL, &(struct timespec){.tv_nsec = 20000000}) < 0 &&
           errno == EAGAIN);
}

/* Keeps values in vector registers, errno, dlerror() and the signal mask for a while. */
NAMED static void compute(void)
{
    enum { STEPS = 200000 };
    sigset_t before = {0}, after = {0};
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    EXPECT(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    *(volatile int *)&errno = EDOM;
    double sum = 0;
    long double wide_sum = 0;
    for (volatile int i = 0; i < STEPS; i++) {
        sum += 1.5;
        wide_sum += 2.5L;
    }
    EXPECT(*(volatile int *)&errno == EDOM && sum == 1.5 * STEPS && wide_sum == 2.5L * STEPS);
    const char *message = dlerror();
    EXPECT(message && strstr(message, "no_such_symbol"));
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    EXPECT(memcmp(&before, &after, sizeof before) == 0);
}

static void open_and_close(void)
{
    void *library = dlopen("libresolv.so.2", RTLD_NOW);
    EXPECT(library && dlclose(library) == 0);
}

/* Once there is a file `plugin.so`, calls its function `work`. */
static void use_plugin(void)
{
    void *library = dlopen("./plugin.so", RTLD_LAZY);
    if (library)
        ((void (*)(void))dlsym(library, "work"))();
    usleep(2000);
}

static void make_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        leak_block();
        _exit(7);
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    usleep(1000);
}

static _Thread_local volatile sig_atomic_t handled;

static void count_signal(int number)
{
    (void)number;
    for (volatile int i = 0; i < 2000; i++)
        ;
    handled++;
}

static void take_signals(void)
{
    signal(SIGUSR1, count_signal);
    for (int i = 0; i < 100; i++) {
        int before = handled;
        raise(SIGUSR1);
        for (volatile int j = 0; j < 500; j++)
            ;
        EXPECT(handled == before + 1);
    }
}

static void linger(int number)
{
    (void)number;
    close(creat("ready", 0666));
    while (access("stop", F_OK) != 0)
        poll(NULL, 0, 10);
}

static void stay_in_handler(void)
{
    signal(SIGUSR2, linger);
    raise(SIGUSR2);
}

static void confine(unsigned forbidden)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 1000, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, forbidden, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    EXPECT(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program) == 0);
}

static const struct {
    const char *name;
    void (*step)(void);
} loops[] = {
    {"leak", leak},
    {"malloc", churn},
    {"shed", shed},
    {"epoll", poll_events},
    {"sigwait", await_signal},
    {"compute", compute},
    {"dlopen", open_and_close},
    {"plugin", use_plugin},
    {"fork", make_child},
    {"signals", take_signals},
    {"handler", stay_in_handler},
};

static void *run_loop(void *name)
{
    size_t index = 0;
    while (strcmp(loops[index].name, name) != 0)
        EXPECT(++index < sizeof loops / sizeof *loops);
    loops[index].step();
    close(creat("ready", 0666));
    while (access("stop", F_OK) != 0)
        loops[index].step();
    return NULL;
}

int main(int argc, char **argv)
{
    enum { MOST_THREADS = 16 };
    pthread_t threads[MOST_THREADS];
    EXPECT(argc > 1 && argc <= MOST_THREADS);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    const char *forbidden = getenv("FORBID");
    if (forbidden)
        confine(strcmp(forbidden, "socket") == 0 ? SYS_socket : SYS_reboot);
    for (int i = 2; i < argc; i++)
        EXPECT(pthread_create(&threads[i], NULL, run_loop, argv[i]) == 0);
    run_loop(argv[1]);
    for (int i = 2; i < argc; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
