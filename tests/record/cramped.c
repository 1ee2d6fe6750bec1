/* Allocates with only so many bytes of stack left: cramped KIND BYTES. Exits with 1 if anything
 * wrote below them. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_BYTES = 128 * 1024, KEPT = 100, UNTOUCHED = 0xa5, SPIN_CLOCKS = CLOCKS_PER_SEC / 10 };

static void *volatile blocks[KEPT];
static char *stack_floor; /* of the room that is left */
static size_t room_bytes;
static void (*work)(void);

__attribute__((noinline)) static void keep_blocks(void)
{
    for (int i = 0; i < KEPT; i++) {
        blocks[i] = calloc(1, 5000);
        free(blocks[i]);
        blocks[i] = malloc(100);
        blocks[i] = realloc(blocks[i], 10000);
        munmap(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
    }
}

__attribute__((noinline)) static void spin(void)
{
    for (clock_t start = clock(); clock() - start < SPIN_CLOCKS;)
        ;
}

static bool stack_is_intact(void)
{
    for (const char *at = stack_floor - STACK_BYTES / 2; at < stack_floor; at++)
        if ((unsigned char)*at != UNTOUCHED)
            return false;
    return true;
}

static void wait_for_child(void)
{
    int status;
    if (wait(&status) < 0 || status != 0)
        _exit(EXIT_FAILURE);
}

/* The child of vfork() shares the stack, so what it writes there is seen too. */
static void start_program(void)
{
    if (fork() == 0)
        _exit(!stack_is_intact());
    wait_for_child();
    if (vfork() == 0) /* NOLINT: it only executes */
        _exit(execv("/bin/true", (char *[]){"true", NULL}));
    wait_for_child();
}

__attribute__((noinline)) static void work_in_little_room(void)
{
    volatile char *used = alloca((char *)__builtin_frame_address(0) - stack_floor - room_bytes);
    used[0] = 0;
    work();
    used[0] = 1;
}

static void handle(int signal)
{
    (void)signal;
    work_in_little_room();
}

static void *run_thread(void *result)
{
    work_in_little_room();
    return result;
}

static void run_on(stack_t stack, const char *kind)
{
    if (strstr(kind, "coroutine")) {
        static ucontext_t coroutine, back;
        getcontext(&coroutine);
        coroutine.uc_stack = stack;
        coroutine.uc_link = &back;
        makecontext(&coroutine, work_in_little_room, 0);
        swapcontext(&back, &coroutine);
    } else if (strstr(kind, "handler")) {
        sigaltstack(&stack, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
    } else {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack.ss_sp, stack.ss_size);
        pthread_create(&thread, &attributes, run_thread, NULL);
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *kind = argv[1];
    room_bytes = strtoul(argv[2], NULL, 10);
    work = strstr(kind, "spinning") ? spin : strstr(kind, "forking") ? start_program : keep_blocks;

    static char global[STACK_BYTES];
    char local[STACK_BYTES], *stack = strstr(kind, "local") ? local : global;
    memset(stack, UNTOUCHED, STACK_BYTES);
    stack_floor = stack + STACK_BYTES / 2;
    run_on((stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, kind);

    stack_t alternate;
    sigaltstack(NULL, &alternate);
    bool has_foreign_stack = !strstr(kind, "handler") && alternate.ss_flags != SS_DISABLE;
    exit(has_foreign_stack || !stack_is_intact());
}
