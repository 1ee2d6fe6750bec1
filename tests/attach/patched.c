/* patched MODE [FUNCTION]: programs for patches.sh. Each makes the file `ready`, does its work once
 * there is a file `go`, makes `done`, and ends once there is a file `stop`. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>
#include <unistd.h>

#define NAMED __attribute__((noinline)) static
#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), _exit(1)))

enum { BLOCKS = 100, BYTES = 1024, PAGE_BYTES = 4096 };

static void announce(const char *name)
{
    close(creat(name, 0666));
}

static void await(const char *name)
{
    while (access(name, F_OK) != 0)
        usleep(1000);
}

/* Every way to get a block, and a way to free it. */
static struct way {
    const char *make, *release;
    uintptr_t arguments[3];
    void *(*making)(uintptr_t, uintptr_t, uintptr_t);
    void (*releasing)(void *, uintptr_t);
} ways[] = {
    {"malloc", "free", .arguments = {BYTES}},
    {"calloc", "free", .arguments = {1, BYTES}},
    {"realloc", "free", .arguments = {0, BYTES}},
    {"reallocarray", "free", .arguments = {0, 1, BYTES}},
    {"memalign", "free", .arguments = {8, BYTES}},
    {"memalign", "free", .arguments = {PAGE_BYTES, BYTES}},
    {"aligned_alloc", "free", .arguments = {256, BYTES}},
    {"valloc", "free", .arguments = {BYTES}},
    {"_Znwm", "_ZdlPv", .arguments = {BYTES}},
    {"_Znam", "_ZdaPv", .arguments = {BYTES}},
    {"_ZnamRKSt9nothrow_t", "_ZdaPv", .arguments = {BYTES}},
    {"_ZnwmSt11align_val_t", "_ZdlPv", .arguments = {BYTES, 512}},
    {"mallocx", "dallocx", .arguments = {BYTES}},
    {"tc_malloc", "tc_free", .arguments = {BYTES}},
    {"mi_zalloc", "mi_free", .arguments = {BYTES}},
    {"mi_malloc_aligned", "mi_cfree", .arguments = {BYTES, 8192}},
};

static struct way *const ways_end = ways + sizeof ways / sizeof *ways;
static void *volatile last;

NAMED void keep_blocks(const struct way *way)
{
    for (int i = 0; i < BLOCKS; i++)
        last = way->making(way->arguments[0], way->arguments[1], way->arguments[2]);
}

NAMED void drop_blocks(const struct way *way)
{
    for (int i = 0; i < BLOCKS; i++)
        way->releasing(way->making(way->arguments[0], way->arguments[1], way->arguments[2]), 0);
}

/* Calls through pointers from before the attach, and prints how many bytes it keeps. */
static void use_pointers(void)
{
    static void (*volatile early)(void *);
    early = free;
    for (struct way *way = ways; way < ways_end; way++) {
        way->making = dlsym(RTLD_DEFAULT, way->make);
        way->releasing = dlsym(RTLD_DEFAULT, way->release);
    }
    announce("ready");
    await("go");
    int kept = 0;
    for (const struct way *way = ways; way < ways_end; way++) {
        if (!way->making)
            continue;
        CHECK(way->making == dlsym(RTLD_DEFAULT, way->make));
        keep_blocks(way);
        drop_blocks(way);
        kept += BLOCKS * BYTES;
    }
    CHECK(early == free);
    dprintf(STDOUT_FILENO, "%d\n", kept);
}

/* Thread N steps N instructions into malloc(), and waits there in a signal handler. */

enum { STEPPERS = 12, TRAP_FLAG = 0x100 };
static void *(*volatile real_malloc)(size_t);
static _Thread_local intptr_t steps_left;
static _Thread_local bool is_in_malloc;
static atomic_int waiting;

static void on_step(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    is_in_malloc |= registers[REG_RIP] == (greg_t)real_malloc;
    if (!is_in_malloc || steps_left-- > 0)
        return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    waiting++;
    await("go");
}

static void *step_into_malloc(void *number)
{
    steps_left = (intptr_t)number / 2;
    stack_t other = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    if ((intptr_t)number % 2)
        sigaltstack(&other, NULL);
    __asm__ volatile("sub $128, %%rsp; pushf; orl %0, (%%rsp); popf; add $128, %%rsp"
                     :
                     : "i"(TRAP_FLAG));
    memset(last = real_malloc(BYTES), 1, BYTES);
    return other.ss_sp;
}

static void wait_in_handlers(void)
{
    real_malloc = dlsym(RTLD_DEFAULT, "malloc");
    sigaction(SIGTRAP,
              &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    pthread_t threads[STEPPERS];
    for (intptr_t i = 0; i < STEPPERS; i++)
        CHECK(pthread_create(&threads[i], NULL, step_into_malloc, (void *)i) == 0);
    while (waiting < STEPPERS)
        usleep(1000);
    announce("ready");
    await("go");
    for (int i = 0; i < STEPPERS; i++)
        pthread_join(threads[i], NULL);
}

static void *unmap_pages(void *argument)
{
    while (access("go", F_OK) != 0) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
        CHECK(munmap(mmap(NULL, 1 << 22, PROT_READ | PROT_WRITE, flags, -1, 0), 1 << 22) == 0);
    }
    return argument;
}

/* The system call of munmap() is among the instructions that move. */
static void stay_in_munmap(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, unmap_pages, NULL) == 0);
    announce("ready");
    await("go");
    pthread_join(thread, NULL);
}

static int return_42(void *argument)
{
    (void)argument;
    return 42;
}

/* libc gets to the patched functions by itself from these. */
static void call_through_libc(void)
{
    announce("ready");
    await("go");
    thrd_t thread;
    int result;
    CHECK(thrd_create(&thread, return_42, NULL) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 42);
    /* NOLINTNEXTLINE(cert-env33-c): it is what is tested */
    CHECK(system("subject keep 3 && exit 7") == W_EXITCODE(7, 0));
}

/* Sets a breakpoint as a tracer would, and checks that malloc() is left alone. */
static void set_breakpoint(const char *name)
{
    uint8_t *function = dlsym(RTLD_DEFAULT, name), before[32];
    const void *other = dlsym(RTLD_DEFAULT, "malloc");
    memcpy(before, other, sizeof before);
    CHECK(mprotect(function - (uintptr_t)function % PAGE_BYTES, PAGE_BYTES,
                   PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    *function = 0xcc;
    announce("ready");
    await("go");
    CHECK(memcmp(before, other, sizeof before) == 0);
}

/* Leaves no free page in the 4 GiB below the libraries. */
static void crowd_the_libraries(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *low = mmap(NULL, UINT64_C(4) << 30, PROT_NONE, flags, -1, 0), *page;
    CHECK(low != MAP_FAILED);
    do
        page = mmap(NULL, PAGE_BYTES, PROT_NONE, flags, -1, 0);
    while (page != MAP_FAILED && page > low);
    use_pointers();
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    if (strcmp(argv[1], "pointers") == 0)
        use_pointers();
    else if (strcmp(argv[1], "crowded") == 0)
        crowd_the_libraries();
    else if (strcmp(argv[1], "handlers") == 0)
        wait_in_handlers();
    else if (strcmp(argv[1], "munmap") == 0)
        stay_in_munmap();
    else if (strcmp(argv[1], "libc") == 0)
        call_through_libc();
    else
        set_breakpoint(argv[2]);
    announce("done");
    await("stop");
    return 0;
}
