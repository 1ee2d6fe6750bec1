/* Stacks that the program has made for itself. tests/record/cramped.c has those with little room.
 */
#include "tests/harmless/behaviour.h"

#include <signal.h>
#include <stdlib.h>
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
