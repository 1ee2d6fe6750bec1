/* A service that can reach a megabyte of blocks in one unusual way, and has lost 100 kB:
 * reaching NAME. It prints "ready" and its pid, and ends when a file named `stop` appears.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to lose memory is the point. */

#define NOINLINE __attribute__((noinline))

enum { BLOCKS = 1000, BLOCK_BYTES = 1000, PAGE = 4096, MIB = 1 << 20, STACK_BYTES = 256 * 1024 };

static void *volatile kept[BLOCKS], *volatile passing;

static void fill(void *volatile *table)
{
    for (int i = 0; i < BLOCKS; i++)
        table[i] = calloc(1, BLOCK_BYTES);
}

static NOINLINE void wipe_stack(void)
{
    volatile char below[32 * 1024];
    for (size_t i = 0; i < sizeof below; i++)
        below[i] = 0;
}

static void serve(void)
{
    printf("ready %d\n", getpid());
    fflush(stdout);
    while (access("stop", F_OK) != 0)
        usleep(10000);
    exit(EXIT_SUCCESS);
}

static void *map(size_t bytes, int flags, int file)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
    if (memory == MAP_FAILED)
        exit(EXIT_FAILURE);
    return memory;
}

static void *shared_table(size_t bytes, size_t touched_bytes)
{
    int file = open("table", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (ftruncate(file, (off_t)bytes) != 0)
        exit(EXIT_FAILURE);
    void *table = memset(map(bytes, MAP_SHARED, file), 0, touched_bytes);
    close(file);
    fill(table);
    return table;
}

static void plain(void)
{
    fill(kept);
}

static void large_table(void)
{
    fill(memset(map(80 * MIB, MAP_SHARED | MAP_ANONYMOUS, -1), 0, 80 * MIB));
}

static void sparse_table(void)
{
    shared_table((size_t)4096 * MIB, PAGE);
}

static void sealed_table(void)
{
    mprotect(shared_table(MIB, MIB), MIB, PROT_NONE);
}

static void evicted_table(void)
{
    madvise(shared_table(MIB, MIB), MIB, MADV_DONTNEED);
}

static void undumped_table(void)
{
    passing = map(MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(passing, MIB, MADV_DONTDUMP);
    fill(passing);
}

/* Its frame lies below the stack on which the program then waits. */
static NOINLINE void hold_and_leave(ucontext_t *next)
{
    void *volatile table[BLOCKS];
    fill(table);
    if (next)
        swapcontext(&(ucontext_t){0}, next);
    else
        raise(SIGUSR1);
    passing = table[0];
}

static void coroutine(void)
{
    char stack[STACK_BYTES];
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&context, serve, 0);
    hold_and_leave(&context);
}

static void serve_in_handler(int signal)
{
    (void)signal;
    serve();
}

static void handler(void)
{
    char stack[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = serve_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    hold_and_leave(NULL);
}

static NOINLINE void give_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES}, NULL);
}

static void *wait_with_signal_stack(void *barrier)
{
    give_signal_stack();
    wipe_stack();
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void kernel(void)
{
    static pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&(pthread_t){0}, NULL, wait_with_signal_stack, &barrier);
    pthread_barrier_wait(&barrier);
    give_signal_stack();
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    event.sigev_value.sival_ptr = malloc(2 * STACK_BYTES);
    timer_create(CLOCK_MONOTONIC, &event, &(timer_t){0});
}

static void *hold_and_wait(void *slot)
{
    *(void *volatile *)slot = calloc(5, BLOCK_BYTES);
    pause();
    return NULL;
}

static void many_threads(void)
{
    for (int i = 0; i < BLOCKS / 5; i++) {
        pthread_create(&(pthread_t){0}, NULL, hold_and_wait, (void *)&kept[i]);
        while (!kept[i])
            usleep(100);
    }
}

/* A mapping above each keeps it from growing in place. */
static void moved_aligned_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    for (int i = 0; i < 8; i++)
        kept[i] = memalign((size_t)PAGE * 16 << i, 200 * 1024);
    for (int i = 0; i < 8; i++)
        kept[i] = realloc(kept[i], (size_t)(i % 2 ? 3 * MIB : 150 * 1024) + (size_t)i * PAGE);
    fill(kept[7]);
}

/* Pages that begin like a chunk with a mapping of its own. One covers a true chunk. */
static void false_chunks(void)
{
    enum { IS_MAPPED = 2 };
    kept[0] = malloc(MIB);
    fill(kept[0]);
    volatile uint64_t *words = memset(map(4 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), 0, 4 * MIB);
    for (int page = 300; page < 900; page += 1 + page % 3)
        words[page * PAGE / 8 + 1] = PAGE | IS_MAPPED;
    words[9 * PAGE / 8 + 1] = MIB | IS_MAPPED;
    words[(4 * MIB - PAGE) / 8 + 1] = 3 * PAGE | IS_MAPPED;
}

/* The table is in the first libc's heap, and its blocks in the second's, which loses 100 kB too. */
static void second_libc(void)
{
    void *libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);
    if (!libc)
        exit(EXIT_FAILURE);
    void *(*allocate)(size_t, size_t) = (void *(*)(size_t, size_t))dlsym(libc, "calloc");
    void *volatile *table = kept[0] = calloc(BLOCKS, sizeof(void *));
    for (int i = 0; i < BLOCKS; i++)
        table[i] = allocate(i == 0 ? MIB : 1, i == 0 ? 1 : 3 * BLOCK_BYTES);
    for (int i = 0; i < BLOCKS / 10; i++)
        passing = allocate(1, BLOCK_BYTES);
    passing = NULL;
}

/* 8 MiB of free space between blocks, and 16 MiB outside malloc. */
static void fragments(void)
{
    enum { HOLE_BYTES = 8 * MIB / BLOCKS };
    static void *holes[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        holes[i] = memset(malloc(HOLE_BYTES), 1, HOLE_BYTES);
        kept[i] = calloc(1, BLOCK_BYTES);
    }
    for (int i = 0; i < BLOCKS; i++)
        free(holes[i]);
    passing = memset(map(64 * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1, 16 * MIB);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        {"plain", plain},
        {"large_table", large_table},
        {"sparse_table", sparse_table},
        {"sealed_table", sealed_table},
        {"evicted_table", evicted_table},
        {"undumped_table", undumped_table},
        {"coroutine", coroutine},
        {"handler", handler},
        {"kernel", kernel},
        {"many_threads", many_threads},
        {"moved_aligned_blocks", moved_aligned_blocks},
        {"false_chunks", false_chunks},
        {"second_libc", second_libc},
        {"fragments", fragments},
    };
    for (int i = 0; i < BLOCKS / 10; i++)
        passing = calloc(1, BLOCK_BYTES);
    passing = NULL;
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            wipe_stack();
            serve();
        }
    }
    return 2;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
