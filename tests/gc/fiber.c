#include "tests/gc/fiber.h"

#include <stdlib.h>
#include <ucontext.h>

enum { C_STACK_BYTES = 256 * KIB };

struct fiber {
    ucontext_t context, caller;
    struct memgc_stack *roots;
    void (*run)(void *argument);
    void *argument;
    bool ended;
    char c_stack[];
};

static _Thread_local struct fiber *current;

__attribute__((noinline)) void fiber_yield(void)
{
    memgc_stack_switch(self, NULL);
    swapcontext(&current->context, &current->caller);
}

static void start(void)
{
    struct fiber *fiber = current;
    memgc_scope scope = memgc_scope_open(self);
    fiber->run(fiber->argument);
    memgc_scope_close(self, scope);
    fiber->ended = true;
    fiber_yield();
}

static void capture(ucontext_t *context)
{
    getcontext(context);
}

struct fiber *fiber_new(void (*run)(void *argument), void *argument)
{
    struct fiber *fiber = malloc(sizeof *fiber + C_STACK_BYTES);
    *fiber = (struct fiber){.run = run, .argument = argument};
    fiber->roots = memgc_stack_new(self, "fiber", fiber->c_stack, C_STACK_BYTES);
    ck_assert_ptr_nonnull(fiber->roots);
    capture(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = fiber->c_stack, .ss_size = C_STACK_BYTES};
    makecontext(&fiber->context, start, 0);
    return fiber;
}

bool fiber_resume(struct fiber *fiber)
{
    current = fiber;
    memgc_stack_switch(self, fiber->roots);
    swapcontext(&fiber->caller, &fiber->context);
    return !fiber->ended;
}

void fiber_free(struct fiber *fiber)
{
    memgc_stack_free(self, fiber->roots);
    free(fiber);
}
