/* Holds a list, loses as much, prints "ready", and goes on until a file named `stop` appears. It
 * then fails if it has seen any sign of a fork: running MODE [supervised]. A `late` one says
 * "ready" first, and begins when a file named `go` appears. misbehave() and main() have the other
 * modes. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to lose memory is the point. */

#define NAMED __attribute__((noinline))

static void *volatile list, *volatile last;
static volatile sig_atomic_t signs;

static NAMED void keep(void)
{
    void *volatile *node = calloc(1, 40000);
    *node = list;
    list = (void *)node;
}

static NAMED void lose(void)
{
    last = calloc(1, 40000);
    last = NULL;
}

static void note_sign(void)
{
    signs++;
}

static void note_signal(int signal)
{
    signs += signal;
}

static NAMED void *churn(void *unused)
{
    void *volatile blocks[64] = {0};
    for (unsigned i = 0;; i = i * 1103515245 + 12345) {
        void *volatile *slot = &blocks[i >> 8 & 63];
        size_t bytes = i >> 16 & (i % 256 == 0 ? 0xffff : 0x7ff);
        if (i >> 28 & 1) {
            *slot = realloc(*slot, bytes * 4 + 1);
        } else {
            free(*slot);
            *slot = malloc(bytes + 1);
        }
    }
    return unused;
}

/* malloc_stats() prints while it holds an arena's lock. */
static ssize_t never_write(void *cookie, const char *text, size_t bytes)
{
    while (cookie || text)
        pause();
    return (ssize_t)bytes;
}

static void *stay_inside_malloc(void *stream)
{
    stderr = stream;
    malloc_stats();
    return NULL;
}

static void forbid_forks(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) != 0 ||
        prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}) != 0)
        exit(3);
}

/* Fails unless it can lock a file anew, of which it has closed the descriptor and the mapping. */
static void lock_again(void)
{
    static void *mapping;
    if (mapping)
        munmap(mapping, 1);
    int file = open("lock", O_RDWR | O_CREAT, 0600);
    signs += flock(file, LOCK_EX | LOCK_NB) != 0;
    mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
    close(file);
}

static void *fill_stack(void *filled)
{
    char bytes[4 << 20];
    last = memset(bytes, 1, sizeof bytes);
    pthread_barrier_wait(filled);
    while (last)
        pause();
    return NULL;
}

static void fill_stacks(void)
{
    enum { THREADS = 8 };
    static pthread_barrier_t filled;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    pthread_barrier_init(&filled, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, &attributes, fill_stack, &filled);
    pthread_barrier_wait(&filled);
}

static void misbehave(const char *mode)
{
    for (int i = 0; strcmp(mode, "churn") == 0 && i < 2; i++)
        pthread_create(&(pthread_t){0}, NULL, churn, NULL);
    if (strcmp(mode, "reaper") == 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    if (strcmp(mode, "stacks") == 0)
        fill_stacks();
    if (strcmp(mode, "large") == 0)
        last = memset(malloc(300 << 20), 1, 300 << 20);
    if (strcmp(mode, "filtered") == 0)
        forbid_forks();
    if (strcmp(mode, "locked") == 0) {
        FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = never_write});
        setvbuf(stream, NULL, _IONBF, 0);
        pthread_create(&(pthread_t){0}, NULL, stay_inside_malloc, stream);
    }
}

/* Returns in a child. The parent adopts orphans, and fails if any other child ends. */
static void supervise(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    int status;
    pid_t worker = fork();
    if (worker != 0)
        _exit(waitpid(-1, &status, __WALL) != worker || status != 0 ||
              waitpid(-1, NULL, WNOHANG | __WALL) != -1);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "idle";
    setvbuf(stdout, NULL, _IONBF, 0);
    if (argc > 2)
        supervise();
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    signal(SIGCHLD, note_signal);
    pthread_atfork(note_sign, note_sign, note_sign);
    bool is_late = strcmp(mode, "late") == 0;
    if (is_late)
        printf("ready %d\n", getpid());
    while (is_late && access("go", F_OK) != 0)
        poll(NULL, 0, 2);
    for (int i = 0; i < 500; i++)
        keep(), lose();
    misbehave(mode);
    printf("%s %d\n", is_late ? "built" : "ready", getpid());

    while (access("stop", F_OK) != 0) {
        signs += poll(NULL, 0, 2) != 0;
        signs += waitpid(-1, NULL, WNOHANG | __WALL) != -1 || errno != ECHILD;
        if (strcmp(mode, "locker") == 0)
            lock_again();
    }
    getrusage(RUSAGE_CHILDREN, &after);
    signs += memcmp(&before, &after, sizeof before) != 0;
    if (argc > 2)
        exit(signs != 0);
    _exit(signs != 0);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
