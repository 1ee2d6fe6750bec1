/* Small programs that keep some blocks and lose others: losing NAME.
 *
 * What keep() allocates stays reachable, and what lose() allocates does not. */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): to lose memory is the point. */

#define NAMED __attribute__((noinline))

enum { MANY = 200, PAGE = 4096, LARGE = 300 * 1024 };

struct node {
    struct node *volatile next, *volatile other;
};

static void *volatile globals[MANY];
static _Thread_local void *volatile of_thread;
static void *volatile passing;

static NAMED void *keep(size_t bytes)
{
    void *volatile block = calloc(1, bytes);
    return block;
}

static NAMED void *lose(size_t bytes)
{
    void *volatile block = calloc(bytes, 1);
    passing = NULL; /* unlike keep(), so that the two stay apart */
    return block;
}

static struct node *list_of(void *(*allocate)(size_t), int length, size_t bytes)
{
    struct node *head = NULL;
    for (int i = 0; i < length; i++) {
        struct node *node = allocate(bytes);
        node->next = head;
        head = node;
    }
    return head;
}

static void lose_many(size_t bytes)
{
    for (int i = 0; i < MANY; i++)
        lose(bytes);
}

static void lists(void)
{
    globals[0] = list_of(keep, 3000, 48);
    list_of(lose, 3000, 48);
}

static struct node *tree_of(void *(*allocate)(size_t), int depth)
{
    struct node *node = allocate(32);
    if (depth > 0) {
        node->next = tree_of(allocate, depth - 1);
        node->other = tree_of(allocate, depth - 1);
    }
    return node;
}

static void trees(void)
{
    globals[0] = tree_of(keep, 9);
    tree_of(lose, 9);
}

static void cycles(void)
{
    for (int i = 0; i < MANY; i++) {
        struct node *ring = list_of(i % 2 ? keep : lose, 2, 64);
        ring->next->next = ring;
        globals[i] = i % 2 ? ring : NULL;
    }
}

static void interior(void)
{
    for (int i = 0; i < MANY; i++)
        globals[i] = (char *)keep(104) + i % 104;
    lose_many(104);
}

/* The only pointers to the lost blocks are in freed ones: in the thread's cache, and in each kind
 * of bin. */
static void dangling(void)
{
    for (int i = 0; i < MANY; i++) {
        void *volatile *holder = calloc(1, 64 + (size_t)(i % 20) * 96);
        holder[5] = lose(3000);
        globals[i] = (void *)holder;
        passing = keep(3000);
        ((struct node *)passing)->next = of_thread;
        of_thread = passing;
    }
    for (int i = 0; i < MANY; i++)
        free(globals[i]);
}

static void mapped(void)
{
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
    for (int i = 0; i < 12; i++) {
        void *volatile *large = i % 2 ? memalign((size_t)32 << i, LARGE) : malloc(LARGE);
        if (i % 4 < 2 && i < 8)
            large = realloc((void *)large, 3 * LARGE);
        large[LARGE / 8 - 1] = keep(64);
        globals[i] = (void *)large;
    }
    for (int i = 0; i < 40; i++)
        ((struct node *)lose(LARGE))->next = lose(64);
}

static void *volatile *mapping_of(int flags, int advice)
{
    void *volatile *words = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);
    madvise((void *)words, PAGE, advice);
    words[7] = keep(1000);
    return words;
}

static void mappings(void)
{
    mapping_of(MAP_PRIVATE, MADV_NORMAL);
    mapping_of(MAP_SHARED, MADV_NORMAL);
    mapping_of(MAP_PRIVATE, MADV_DONTFORK);
    mapping_of(MAP_PRIVATE, MADV_WIPEONFORK);
    mprotect((void *)mapping_of(MAP_PRIVATE, MADV_NORMAL), PAGE, PROT_READ);
    lose_many(1000);
}

static pthread_barrier_t ready;

/* Leaves the pointers far below the caller's frame. */
static NAMED void lose_on_the_stack(int depth)
{
    void *volatile locals[128] = {0};
    if (depth > 0)
        lose_on_the_stack(depth - 1);
    for (int i = 0; depth == 0 && i < 128; i++)
        locals[i] = lose(500);
    passing = locals[0] ? NULL : locals[1];
}

static void *hold(void *unused)
{
    void *volatile local = keep(500);
    of_thread = keep(500);
    lose_on_the_stack(40);
    pthread_barrier_wait(&ready);
    while (local)
        pause();
    return unused;
}

static void threads(void)
{
    pthread_barrier_init(&ready, NULL, 4);
    for (int i = 0; i < 3; i++)
        pthread_create(&(pthread_t){0}, NULL, hold, NULL);
    pthread_barrier_wait(&ready);
}

static void *end_soon(void *unused)
{
    globals[0] = list_of(keep, MANY, 80);
    lose_on_the_stack(4);
    return unused;
}

static void run_thread(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

static void ended_thread(void)
{
    run_thread(end_soon);
}

static void exit_from_deep(void)
{
    void *volatile local = list_of(keep, MANY, 80);
    lose_on_the_stack(40);
    exit(local == NULL);
}

/* valgrind replaces malloc, so the rest say nothing there. */

static void *fill_several_heaps(void *unused)
{
    for (int i = 0; i < 1500; i++) {
        struct node *node = keep(100 * 1024);
        node->next = globals[0];
        globals[0] = node;
    }
    lose_many(1000);
    return unused;
}

static void several_heaps(void)
{
    run_thread(fill_several_heaps);
}

static void own_break(void)
{
    for (int i = 0; i < 5; i++) {
        globals[i] = list_of(keep, MANY, 1000);
        void *volatile *own = sbrk(1000 + 8 * i);
        own[3] = keep(64);
        lose_many(1000);
    }
}

static void blocked_break(void)
{
    lose_many(1000);
    char *end = sbrk(0);
    if (mmap(end + -(uintptr_t)end % PAGE, PAGE, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
        exit(1);
    globals[0] = list_of(keep, 3000, 1000);
    lose_many(1000);
}

static void events(void)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = keep(1000)};
    epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event);
    globals[0] = (void *)((uintptr_t)keep(1000) | UINT64_C(0xfff8) << 48);
    lose_many(1000);
}

static void large_frame(void)
{
    char buffer[1 << 20];
    passing = memset(buffer, 0, sizeof buffer);
    void (*volatile in_own_frame)(void) = lists;
    in_own_frame();
    exit(0);
}

/* Moves this thread's cache of free blocks to a block that is `extra` bytes larger. It is known by
 * the block that has just been freed into it, and libc's pointer to it lies near errno. */
static void move_cache(size_t extra)
{
    passing = keep(24);
    void *freed = passing, **near = (void **)((uintptr_t)&errno & -sizeof(void *));
    free(passing);
    for (void **place = near - 16; place < near + 16; place++) {
        void **cache = *place;
        if ((uintptr_t)cache - (uintptr_t)globals > (uintptr_t)sbrk(0) - (uintptr_t)globals ||
            !memmem(cache, 256, &freed, sizeof freed))
            continue;
        size_t bytes = malloc_usable_size(cache);
        *place = memcpy(keep(bytes + extra), cache, bytes);
        return;
    }
    exit(1);
}

/* A block in the cache holds the only pointer to a lost one. */
static void roomy_cache(void)
{
    globals[0] = keep(100);
    void *volatile *holder = keep(100);
    holder[4] = lose(5000);
    free((void *)holder);
    move_cache(16);
}

static void unknown_cache(void)
{
    move_cache(400);
}

/* These three corrupt the heap. */

static void smash_header(size_t word)
{
    globals[0] = keep(5000);
    globals[1] = keep(5000);
    globals[2] = keep(5000);
    ((volatile size_t *)globals[1])[-1] = word;
}

static void overflow(void)
{
    smash_header(0x4141414141414141);
}

/* The run of chunks is whole, but has a free one that no bin knows of. */
static void false_free(void)
{
    smash_header(5008);
    ((volatile size_t *)globals[1])[-2] = 5008;
}

static void stale_write(void)
{
    globals[0] = keep(5000);
    globals[1] = keep(5000);
    free(globals[0]);
    ((volatile size_t *)globals[0])[1] = 0x4141414141414140;
    puts("ready");
    fflush(stdout);
    pause();
}

int main(int argc, char **argv)
{
#define PROGRAM(name) \
    {                 \
#name, name   \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        PROGRAM(lists),          PROGRAM(trees),         PROGRAM(cycles),
        PROGRAM(interior),       PROGRAM(dangling),      PROGRAM(mapped),
        PROGRAM(mappings),       PROGRAM(threads),       PROGRAM(ended_thread),
        PROGRAM(exit_from_deep), PROGRAM(several_heaps), PROGRAM(own_break),
        PROGRAM(blocked_break),  PROGRAM(events),        PROGRAM(overflow),
        PROGRAM(false_free),     PROGRAM(stale_write),   PROGRAM(large_frame),
        PROGRAM(roomy_cache),    PROGRAM(unknown_cache),
    };
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run();
            return 0;
        }
    }
    return 2;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
