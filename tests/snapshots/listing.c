/* A service that counts the blocks which it keeps and loses, whatever its malloc: listing [MODE].
 *
 * Its threads free each other's blocks, and some have ended. Once all are at rest it writes the
 * usable bytes that are kept and lost to ./counts, and waits for a signal. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to lose memory is the point. */

enum { THREADS = 6, ENDING_THREADS = 2, BLOCKS = 3000 };

static void *volatile kept[THREADS][BLOCKS];
static void *volatile passed[THREADS][BLOCKS];
static atomic_size_t kept_bytes, lost_bytes;
static pthread_barrier_t all_passed, all_done;

static size_t size_of(size_t i)
{
    return i % 500 == 0 ? 20000 + 97 * i : i % 10 == 0 ? 1 + i * 5 : 1 + i % 130;
}

static void *counted(size_t bytes, atomic_size_t *total)
{
    void *block = calloc(1, bytes);
    *total += malloc_usable_size(block);
    return block;
}

/* The only pointer to each lost block is in one that another thread frees. */
static __attribute__((noinline)) void allocate(size_t thread)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        kept[thread][i] = counted(size_of(i), &kept_bytes);
        void *volatile *holder = calloc(1, 16 + size_of(i));
        holder[1] = counted(size_of(i + 1), &lost_bytes);
        passed[thread][i] = (void *)holder;
    }
}

static __attribute__((noinline)) void clear_stack(void)
{
    char below[16 * 1024];
    explicit_bzero(below, sizeof below);
}

static void *work(void *argument)
{
    size_t thread = *(const size_t *)argument, other = (thread + 1) % THREADS;
    allocate(thread);
    pthread_barrier_wait(&all_passed);
    for (size_t i = 0; i < BLOCKS; i++) {
        free(passed[other][i]);
        passed[other][i] = NULL;
    }
    clear_stack();
    pthread_barrier_wait(&all_done);
    if (thread >= ENDING_THREADS)
        pause();
    return NULL;
}

/* Leaves free blocks in a cache of jemalloc's that belongs to no thread. */
static void use_explicit_cache(void)
{
    int (*control)(const char *, void *, size_t *, void *, size_t);
    void (*release)(void *, int);
    *(void **)&control = dlsym(RTLD_DEFAULT, "mallctl");
    *(void **)&release = dlsym(RTLD_DEFAULT, "dallocx");
    unsigned cache;
    size_t bytes = sizeof cache;
    if (control && release && control("tcache.create", &cache, &bytes, NULL, 0) == 0)
        for (size_t i = 1; i < 30; i++)
            release(malloc(i * 1000), (int)(cache + 2) << 8);
}

static void free_twice(void)
{
    void *volatile first = malloc(700), *volatile second = malloc(700);
    free(first);
    free(second);
    free(first);
}

static void *rest(void *argument)
{
    pause();
    return argument;
}

/* Returns in a child whose new threads have taken over the stacks, and the TLS, of the old. */
static void replace_threads(void)
{
    if (fork() != 0)
        pause();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_t thread;
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, rest, NULL);
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    static size_t numbers[THREADS];
    pthread_barrier_init(&all_passed, NULL, THREADS);
    pthread_barrier_init(&all_done, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++) {
        numbers[i] = i;
        pthread_create(&threads[i], NULL, work, &numbers[i]);
    }
    pthread_barrier_wait(&all_done);
    for (size_t i = 0; i < ENDING_THREADS; i++)
        pthread_join(threads[i], NULL);
    use_explicit_cache();
    FILE *counts = fopen("counts", "w");
    if (!counts)
        return 1;
    fprintf(counts, "%zu %zu\n", (size_t)kept_bytes, (size_t)lost_bytes);
    fclose(counts);
    if (argc == 2 && strcmp(argv[1], "fork") == 0)
        replace_threads();
    char ready[32];
    int length = snprintf(ready, sizeof ready, "ready %d\n", getpid());
    if (argc == 2 && strcmp(argv[1], "free_twice") == 0)
        free_twice();
    if (write(STDOUT_FILENO, ready, length) != length)
        return 1;
    pause();
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
