#include "runtime/unwind/spare_stack.h"

#include "base/pages.h"
#include "base/scopes.h"
#include "runtime/unwind/frame.h"

#include <signal.h>
#include <stdalign.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_STACK_REGISTER(start, end) 0
#endif

/* Well above STACK_ROOM_BYTES, for the sanitizers' frames and for a handler of a fault. */
enum { SPARE_BYTES = 60 * 1024 };

/* The kernel would kill the process for one of these while it is blocked. */
#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))
#define FAULTS                                                                            \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

/* There are as many as threads have needed at once. */
struct spare_stack {
    alignas(16) char bytes[SPARE_BYTES];
    struct register_frame origin;
    atomic_bool is_taken;
    struct spare_stack *next;
};

atomic_bool memgc_stacks_are_unguarded, memgc_may_read_signal_actions;
THREAD_LOCAL const struct register_frame *memgc_spare_stack_origin;

/* The list only grows. */
static struct spare_stack first_spare;
static struct spare_stack *_Atomic spares = &first_spare;

/* Calls work(context) with the stack pointer at `top`. */
__attribute__((visibility("hidden"))) void memgc_switch_stack(void *context, void (*work)(void *),
                                                              void *top);
__asm__(".pushsection .text\n"
        ".balign 16\n"
        ".type memgc_switch_stack, %function\n"
        "memgc_switch_stack:\n"
        ".cfi_startproc\n" ARCH_SWITCH_STACK ".cfi_endproc\n"
        ".size memgc_switch_stack, . - memgc_switch_stack\n"
        ".popsection");

/* Returns NULL if there is no memory for another. */
__attribute__((noinline)) static struct spare_stack *take_spare(void)
{
    struct spare_stack *spare = spares;
    while (spare && atomic_exchange(&spare->is_taken, true))
        spare = spare->next;
    if (spare || !(spare = pages_map(sizeof *spare)))
        return spare;
    (void)VALGRIND_STACK_REGISTER(spare->bytes, spare->bytes + SPARE_BYTES);
    spare->is_taken = true;
    spare->next = spares;
    while (!atomic_compare_exchange_weak(&spares, &spare->next, spare))
        ;
    return spare;
}

static void call_on(struct spare_stack *spare, void (*work)(void *), void *context)
{
    spare->origin.pc = arch_capture(spare->origin.registers);
    spare->origin.known = ARCH_CAPTURED;
    memgc_spare_stack_origin = &spare->origin;
    memgc_switch_stack(context, work, spare->bytes + SPARE_BYTES);
    memgc_spare_stack_origin = NULL;
}

/* Each answer takes a system call, so signals that were not ignored are asked about less often. */
__attribute__((noinline)) uint64_t memgc_ignored_signals(void)
{
    if (!memgc_may_read_signal_actions)
        return 0;
    enum { STANDARD_SIGNALS = 31, CALLS_PER_FULL_READING = 64 };
    static _Atomic uint64_t last;
    static atomic_uint calls;
    uint64_t asked = calls++ % CALLS_PER_FULL_READING ? last | IGNORED_BY_DEFAULT : UINT64_MAX;
    uint64_t ignored = 0;
    for (long signal = 1; signal <= STANDARD_SIGNALS; signal++) {
        void (*action[4])(int); /* as the kernel has it, with the handler first */
        if (asked & SIGNAL_BIT(signal) &&
            syscall(SYS_rt_sigaction, signal, NULL, action, sizeof ignored) == 0 &&
            (action[0] == SIG_IGN ||
             (action[0] == SIG_DFL && IGNORED_BY_DEFAULT & SIGNAL_BIT(signal))))
            ignored |= SIGNAL_BIT(signal);
    }
    last = ignored;
    return ignored;
}

void memgc_call_with_room(void (*work)(void *context), void *context)
{
    KEEP_ERRNO;
    if (!memgc_spare_stack_origin && !memgc_stacks_are_unguarded)
        memgc_unwind_probe_own_stack((uintptr_t)__builtin_frame_address(0) - STACK_ROOM_BYTES);
    if (memgc_spare_stack_origin || stack_has_room()) {
        work(context);
        return;
    }
    uint64_t blocked = ~FAULTS & ~memgc_ignored_signals(), before;
    /* libc would leave its own two signals unblocked. */
    syscall(SYS_rt_sigprocmask, (long)SIG_BLOCK, &blocked, &before, sizeof before);
    struct spare_stack *spare = take_spare();
    if (spare) {
        call_on(spare, work, context);
        atomic_store_explicit(&spare->is_taken, false, memory_order_release);
    } else {
        work(context);
    }
    syscall(SYS_rt_sigprocmask, (long)SIG_SETMASK, &before, NULL, sizeof before);
}
