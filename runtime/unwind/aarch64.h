/* The aarch64 part of frame.h. x86_64.h says what each function does. */
#ifndef RUNTIME_UNWIND_AARCH64_H
#define RUNTIME_UNWIND_AARCH64_H

#include <linux/futex.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTER_COUNT = 32,
};

/* x19 to x29, and sp. */
#define ARCH_CAPTURED UINT32_C(0xbff80000)

#define ARCH_RECORD_ENDS_FRAME false

/* Clobbering x30 makes the calling function save its return address first. */
__attribute__((always_inline)) static inline uintptr_t arch_capture(uintptr_t *registers)
{
    uintptr_t pc;
    __asm__ volatile("stp x19, x20, [%1, 8 * 19]\n\t"
                     "stp x21, x22, [%1, 8 * 21]\n\t"
                     "stp x23, x24, [%1, 8 * 23]\n\t"
                     "stp x25, x26, [%1, 8 * 25]\n\t"
                     "stp x27, x28, [%1, 8 * 27]\n\t"
                     "str x29, [%1, 8 * 29]\n\t"
                     "mov x30, sp\n\t"
                     "str x30, [%1, 8 * 31]\n\t"
                     "adr %0, ."
                     : "=r"(pc)
                     : "r"(registers)
                     : "x30", "memory");
    return pc;
}

#define ARCH_SWITCH_STACK        \
    "stp x29, x30, [sp, -16]!\n" \
    "mov x29, sp\n"              \
    ".cfi_def_cfa x29, 16\n"     \
    ".cfi_offset x29, -16\n"     \
    ".cfi_offset x30, -8\n"      \
    "mov sp, x2\n"               \
    "blr x1\n"                   \
    "mov sp, x29\n"              \
    "ldp x29, x30, [sp], 16\n"   \
    ".cfi_def_cfa sp, 0\n"       \
    ".cfi_restore x29\n"         \
    ".cfi_restore x30\n"         \
    "ret\n"

static inline uintptr_t arch_read_context(const ucontext_t *context, uintptr_t *registers)
{
    for (int i = 0; i < REGISTER_SP; i++)
        registers[i] = context->uc_mcontext.regs[i];
    registers[REGISTER_SP] = context->uc_mcontext.sp;
    return context->uc_mcontext.pc;
}

/* x29 and x30 are saved as a pair. */
static inline uintptr_t arch_return_slot(uintptr_t fp_slot)
{
    return fp_slot > 0 ? fp_slot - 1 : 0;
}

/* Removes a pointer authentication code. This is xpaclri, which older processors ignore. */
static inline uintptr_t arch_strip_return(uintptr_t address)
{
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint 7" : "+r"(x30));
    return x30;
}

/* Has the kernel do the comparison, since the address may be wild. No waiter is woken or moved. */
static inline bool arch_code_is(uintptr_t address, uint32_t instruction)
{
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, instruction) == 0;
}

/* The kernel's trampoline has no table, so it is known by its code. */
static inline const ucontext_t *arch_bare_signal_frame(uintptr_t pc, uintptr_t sp)
{
    const uint32_t mov_x8_rt_sigreturn = 0xd2801168, svc_0 = 0xd4000001;
    if (!arch_code_is(pc, mov_x8_rt_sigreturn) || !arch_code_is(pc + 4, svc_0))
        return NULL;
    return (const ucontext_t *)(sp + sizeof(siginfo_t));
}

#endif
