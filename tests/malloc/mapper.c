/* Maps memory in the way that its argument names. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void
#define MIB ((size_t)1 << 20)

static void *volatile last;

static inline __attribute__((always_inline)) char *map(void *at, size_t bytes, int access,
                                                       int flags)
{
    char *start = mmap(at, bytes, access, MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED)
        abort();
    last = start;
    return start;
}

#define MAP(bytes) map(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE)

SITE touches_all(void)
{
    memset(MAP(8 * MIB), 1, 8 * MIB);
}

/* The kernel merges this with its neighbours. */
SITE touches_half(void)
{
    char *start = MAP(4 * MIB);
    last = memset(start, 1, 2 * MIB);
}

SITE only_reserves(void)
{
    map(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
}

SITE commits(void)
{
    last = memset(map(last, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED), 1, MIB);
}

SITE shares(void)
{
    last = memset(map(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED), 1, MIB);
}

SITE is_cut_up(void)
{
    char *start = memset(MAP(10 * MIB), 1, 10 * MIB);
    munmap(start, MIB);
    munmap(start + 4 * MIB, 2 * MIB);
    if (mremap(start + 6 * MIB, 4 * MIB, 3 * MIB, 0) == MAP_FAILED ||
        munmap(start + MIB + 1, MIB) == 0 || mremap(start + MIB, MIB, 2 * MIB, 0) != MAP_FAILED)
        abort();
}

SITE is_outgrown(void)
{
    MAP(MIB);
}

SITE grows(size_t bytes)
{
    last = mremap(last, bytes, 3 * bytes, MREMAP_MAYMOVE);
}

SITE maps_a_file(void)
{
    int file = memfd_create("segment", 0);
    if (ftruncate(file, 2 * MIB) != 0)
        abort();
    last = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    memset(last, 1, 2 * MIB);
}

/* A mapping that memgc has not seen stays unseen when it is resized. */
SITE calls_the_kernel(void)
{
    last = (void *)syscall(SYS_mmap, 0L, (long)MIB, (long)PROT_READ,
                           (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
}

SITE uses_malloc(void)
{
    last = malloc(64 * MIB);
}

static void shapes(void)
{
    touches_all();
    touches_half();
    only_reserves();
    commits();
    shares();
    is_cut_up();
    is_outgrown();
    grows(MIB);
    maps_a_file();
    calls_the_kernel();
    grows(MIB);
    uses_malloc();
}

SITE churns(void)
{
    size_t bytes = 16 * (size_t)getpagesize();
    munmap(mremap(MAP(bytes), bytes, 2 * bytes, MREMAP_MAYMOVE), 2 * bytes);
    last = NULL;
}

SITE leaks(void)
{
    last = memset(MAP(MIB / 16), 1, MIB / 16);
}

static void *work(void *unused)
{
    for (int i = 1; i <= 2000; i++) {
        churns();
        if (i % 10 == 0) {
            leaks();
            usleep(1000);
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "shapes") == 0) {
        shapes();
    } else {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        work(NULL);
        pthread_join(thread, NULL);
    }
    /* It stays for as long as the test keeps this file. */
    while (access("hold", F_OK) == 0)
        usleep(10000);
    return 0;
}
