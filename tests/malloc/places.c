/* places SCENARIO: allocates where a profiler is apt to deadlock, or to overflow a stack. */
#include <dlfcn.h>
#include <iconv.h>
#include <limits.h>
#include <link.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/malloc/support.h"

SITE void allocates(void)
{
    free(used(malloc(800)));
}

static void *allocate_in_thread(void *unused)
{
    allocates();
    return unused;
}

static void run_thread(void *(*function)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, attributes, function, NULL) == 0);
    pthread_join(thread, NULL);
}

/* Before libc has an environment, and before any constructor. */
static void allocate_early(void)
{
    free(used(realloc(calloc(1, 8), 80)));
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = allocate_early;

static void *call_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin != NULL);
    ((void (*)(void))dlsym(plugin, "plugin_run"))();
    return plugin;
}

/* Finds the plug-ins through this program's own search path, which a wrapper of dlopen() loses. */
static void plugins(void)
{
    for (int i = 0; i < 6; i++) {
        const char *name = i % 2 ? "second.so" : "first.so";
        dlclose(call_plugin(name));
        REQUIRE(!dlopen(name, RTLD_NOW | RTLD_NOLOAD));
    }
}

static void one_plugin(void)
{
    call_plugin("first.so");
}

static int allocate_under_loader_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    allocates();
    return 0;
}

static void *work_the_loader(void *unused)
{
    for (int i = 0; i < 30; i++) {
        dlclose(call_plugin(i % 2 ? "second.so" : "first.so"));
        dl_iterate_phdr(allocate_under_loader_lock, NULL);
        REQUIRE(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
        allocates();
        REQUIRE(strstr(dlerror(), "no_such_symbol") != NULL);
    }
    return unused;
}

static void loader(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        REQUIRE(pthread_create(&threads[i], NULL, work_the_loader, NULL) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *set_many_keys(void *unused)
{
    for (int i = 0; i < 100; i++) {
        pthread_key_t key;
        REQUIRE(pthread_key_create(&key, free) == 0);
        pthread_setspecific(key, malloc(8));
    }
    return unused;
}

/* Each of these calls malloc() with a lock of libc held. */
static void libc_locks(void)
{
    for (int i = 0; i < 100; i++) {
        char name[16];
        snprintf(name, sizeof name, "VARIABLE_%d", i);
        setenv(name, name, 1);
        atexit(allocates);
        pthread_atfork(allocates, allocates, allocates);
    }
    run_thread(set_many_keys, NULL);
    setlocale(LC_ALL, "");
    tzset();
    iconv_close(iconv_open("UTF-16", "UTF-8"));
    fclose(fopen("/dev/null", "r"));
    clearenv();

    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

/* jemalloc starts its threads, and so calls calloc(), with the lock of its statistics held. */
static void allocator_locks(void)
{
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    REQUIRE(control != NULL);
    /* Lets their next reading fall due. Too short a wait could only hide a fault. */
    usleep(400000);
    REQUIRE(control("background_thread", NULL, NULL, &(bool){true}, sizeof(bool)) == 0);
    allocates();
}

enum { SMALL_STACK_BYTES = 16 << 10 };

static void *map_stack(size_t bytes)
{
    size_t page = getpagesize();
    char *area = mmap(NULL, page + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(area + page, bytes, PROT_READ | PROT_WRITE) == 0);
    return area + page;
}

static void allocate_in_handler(int number)
{
    (void)number;
    ((void (*volatile)(void))allocates)();
}

static void small_stacks(void)
{
    ucontext_t coroutine, back;
    getcontext(&coroutine);
    coroutine.uc_stack =
        (stack_t){.ss_sp = map_stack(SMALL_STACK_BYTES / 2), .ss_size = SMALL_STACK_BYTES / 2};
    coroutine.uc_link = &back;
    makecontext(&coroutine, allocates, 0);
    swapcontext(&back, &coroutine);

    size_t bytes = sysconf(_SC_MINSIGSTKSZ) + SMALL_STACK_BYTES / 2;
    sigaltstack(&(stack_t){.ss_sp = map_stack(bytes), .ss_size = bytes}, NULL);
    struct sigaction action = {.sa_handler = allocate_in_handler, .sa_flags = SA_ONSTACK};
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    run_thread(allocate_in_thread, &attributes);
}

static atomic_bool finished;

static void *allocate_while_cancelled(void *unused)
{
    pthread_cancel(pthread_self());
    for (int i = 0; i < 50000; i++)
        allocates();
    finished = true;
    return unused;
}

/* Prints what a program can see of its signals. */
static void signals(void)
{
    run_thread(allocate_while_cancelled, NULL);
    REQUIRE(finished);

    sigset_t blocked;
    stack_t alternate;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    sigaltstack(NULL, &alternate);
    printf("alternate stack %zu\n", alternate.ss_size);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("%d %p %d\n", number, (void *)action.sa_handler, sigismember(&blocked, number));
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        {"plugins", plugins},     {"loader", loader},
        {"libc", libc_locks},     {"jemalloc", allocator_locks},
        {"stacks", small_stacks}, {"signals", signals},
        {"plugin", one_plugin},   {NULL, NULL},
    };
    return run_scenario(scenarios, argc, argv);
}
