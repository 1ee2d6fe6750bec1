#include "runtime/preload/sampled_call.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__

enum { PAGE_BYTES = 4096, SYSCALL_BYTES = 2, MOVE_BYTES = 5, MOVE_TO_EAX = 0xb8 };

static bool is_syscall(const uint8_t *code)
{
    return code[0] == 0x0f && code[1] == 0x05;
}

/* After memgc has stopped a thread in poll() or a sleep, the thread goes on with restart_syscall().
 * If a sample comes just before that, the return from its handler would make the kernel forget the
 * call, which then fails with EINTR. So the handler makes the call itself. */
static void finish_restart(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    if (!is_syscall((const uint8_t *)registers[REG_RIP]))
        return;
    syscall(SYS_rt_sigprocmask, (long)SIG_SETMASK, &context->uc_sigmask, NULL, sizeof(uint64_t));
    long result = syscall(SYS_restart_syscall);
    registers[REG_RAX] = result < 0 ? -errno : result;
    registers[REG_RIP] += SYSCALL_BYTES;
}

/* The number of the call that has just returned, if a `mov $NUMBER, %eax` shows it; or -1. */
static int last_call(const greg_t *registers)
{
    const uint8_t *code = (const uint8_t *)registers[REG_RIP] - SYSCALL_BYTES - MOVE_BYTES;
    int number = -1;
    if (registers[REG_RIP] % PAGE_BYTES >= SYSCALL_BYTES + MOVE_BYTES && code[0] == MOVE_TO_EAX &&
        is_syscall(code + MOVE_BYTES))
        memcpy(&number, code + 1, sizeof number);
    return number;
}

/* The signal mask that the call sets while it waits, or NULL. */
static const uint64_t *mask_of_wait(int number, const greg_t *registers)
{
    switch (number) {
    case SYS_rt_sigsuspend:
        return (const uint64_t *)registers[REG_RDI];
    case SYS_ppoll:
        return (const uint64_t *)registers[REG_R10];
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return (const uint64_t *)registers[REG_R8];
    case SYS_pselect6:
        return registers[REG_R9] ? *(const uint64_t **)registers[REG_R9] : NULL;
    default:
        return NULL;
    }
}

/* If a sample comes together with the signal that ends sigsuspend() or its like, the return from
 * our handler blocks that signal again, and the call fails with no handler having run. So it is
 * made once more, which takes the signal at once. */
static void repeat_masked_wait(ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    int number = last_call(registers);
    const uint64_t *mask = mask_of_wait(number, registers);
    uint64_t pending, blocked;
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    if (mask && syscall(SYS_rt_sigpending, &pending, sizeof pending) == 0 &&
        pending & blocked & ~*mask) {
        registers[REG_RAX] = number;
        registers[REG_RIP] -= SYSCALL_BYTES;
    }
}

void sampled_call_finish(ucontext_t *context)
{
    greg_t rax = context->uc_mcontext.gregs[REG_RAX];
    if (rax == SYS_restart_syscall)
        finish_restart(context);
    else if (rax == -EINTR)
        repeat_masked_wait(context);
}

#else

void sampled_call_finish(ucontext_t *context)
{
    (void)context;
}

#endif
