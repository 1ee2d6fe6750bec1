#include "tests/unwind/oracle.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

#include "runtime/unwind/unwind.h"

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct stack *stack = argument;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    address += interrupted;
    if (address != 0 && (stack->count > 0 || address == stack->frames[0]))
        stack->frames[stack->count++] = address;
    return stack->count < ORACLE_CAPACITY ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void oracle_stack(uintptr_t first, struct stack *stack)
{
    stack->frames[0] = first;
    stack->count = 0;
    _Unwind_Backtrace(add_frame, stack);
}

bool stacks_equal(const struct stack *a, const struct stack *b)
{
    return a->count == b->count && memcmp(a->frames, b->frames, a->count * sizeof *a->frames) == 0;
}

static void print_stack(const char *name, const struct stack *stack)
{
    printf("# %s:", name);
    for (size_t i = 0; i < stack->count; i++)
        printf(" %" PRIxPTR, stack->frames[i]);
    printf("\n");
    fflush(stdout);
}

__attribute__((noinline)) size_t agreed_depth(void)
{
    const void *caller = __builtin_return_address(0);
    struct stack ours, theirs;
    oracle_stack((uintptr_t)caller, &theirs);
    for (int round = 0; round < 2; round++) {
        ours.count = memgc_unwind_from_caller(caller, ours.frames, ORACLE_CAPACITY, &ours.cut);
        if (!stacks_equal(&ours, &theirs)) {
            print_stack("memgc ", &ours);
            print_stack("libgcc", &theirs);
            return 0;
        }
    }
    return ours.count;
}
