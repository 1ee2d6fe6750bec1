/* Stacks that the program has made for itself. tests/record/cramped.c has those with little room.
 */
#include "tests/harmless/behaviour.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { STACK_BYTES = 64 * 1024, SAMPLED_BYTES = 1 << 20 };

static char stack[STACK_BYTES];

/* memgc blocks signals while it samples such a call. */
static void allocate_and_see_state(void)
{
    void *volatile block = malloc(SAMPLED_BYTES);
    free(block);
    sigset_t mask;
    stack_t alternate;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaltstack(NULL, &alternate);
    saw("SIGTERM blocked: %d; signal stack: %zu bytes, flags %d", sigismember(&mask, SIGTERM),
        alternate.ss_size, alternate.ss_flags);
}

static void handle(int signal)
{
    (void)signal;
    allocate_and_see_state();
}

BEHAVIOUR(allocation_on_a_signal_stack, ORDINARY)
{
    MUST(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL));
    MUST(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK},
                   NULL));
    SAW(raise(SIGUSR1));
    SAW(usleep(2000));
}

BEHAVIOUR(allocation_in_a_coroutine, ORDINARY)
{
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, allocate_and_see_state, 0);
    SAW(swapcontext(&caller, &coroutine));
    SAW(usleep(2000));
}

/* The first block binds the functions, and gives the thread its arena, while there is room. */
static void *allocate_at_depth(void *bytes)
{
    void *volatile block = malloc(1);
    free(block);
    volatile char *used = alloca((size_t)bytes);
    used[0] = 0;
    block = malloc(SAMPLED_BYTES);
    free(block);
    used[0] = 1;
    return NULL;
}

static void run_thread_to_depth(size_t bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    MUST(-pthread_create(&thread, &attributes, allocate_at_depth, (void *)bytes));
    MUST(-pthread_join(thread, NULL));
    pthread_attr_destroy(&attributes);
}

/* By halving, in children that may crash. */
static size_t find_greatest_depth(void)
{
    size_t fits = 0;
    for (size_t step = STACK_BYTES / 2; step >= 16; step /= 2) {
        int status;
        if (MUST(fork()) == 0) {
            prctl(PR_SET_DUMPABLE, 0L);
            run_thread_to_depth(fits + step);
            _exit(EXIT_SUCCESS);
        }
        MUST(wait(&status));
        fits += status == 0 ? step : 0;
    }
    return fits;
}

/* The run alone comes first, and leaves its depth in a file. */
BEHAVIOUR(thread_that_fills_its_stack, ORDINARY)
{
    static size_t depth;
    if (is_first_step) {
        int file = MUST(open("depth", O_RDWR | O_CREAT, 0600));
        if (read(file, &depth, sizeof depth) == 0) {
            depth = find_greatest_depth();
            MUST(write(file, &depth, sizeof depth));
        }
        close(file);
        run_thread_to_depth(depth);
    }
    saw("most of the stack is used: %d", depth > STACK_BYTES / 2);
    usleep(2000);
}
