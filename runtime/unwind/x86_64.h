/* The x86-64 part of frame.h. */
#ifndef RUNTIME_UNWIND_X86_64_H
#define RUNTIME_UNWIND_X86_64_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    REGISTER_COUNT = 17,
};

/* rbx, rbp, rsp and r12 to r15. */
#define ARCH_CAPTURED UINT32_C(0xf0c8)

/* Whether the saved frame pointer and return address end a frame, so that the caller's stack
 * pointer lies just above them. */
#define ARCH_RECORD_ENDS_FRAME true

/* Stores the registers that survive a call, and returns an address in the calling function. */
__attribute__((always_inline)) static inline uintptr_t arch_capture(uintptr_t *registers)
{
    uintptr_t pc;
    __asm__ volatile("mov %%rbx, 8 * 3(%2)\n\t"
                     "mov %%rbp, 8 * 6(%2)\n\t"
                     "mov %%rsp, 8 * 7(%2)\n\t"
                     "mov %%r12, 8 * 12(%2)\n\t"
                     "mov %%r13, 8 * 13(%2)\n\t"
                     "mov %%r14, 8 * 14(%2)\n\t"
                     "mov %%r15, 8 * 15(%2)\n\t"
                     "lea 0(%%rip), %0"
                     : "=a"(pc), "=m"(*(uintptr_t(*)[REGISTER_COUNT])registers)
                     : "r"(registers));
    return pc;
}

/* The body of memgc_switch_stack(). Its frame pointer leads a debugger back to the first stack. */
#define ARCH_SWITCH_STACK          \
    "push %rbp\n"                  \
    ".cfi_def_cfa_offset 16\n"     \
    ".cfi_offset %rbp, -16\n"      \
    "mov %rsp, %rbp\n"             \
    ".cfi_def_cfa_register %rbp\n" \
    "mov %rdx, %rsp\n"             \
    "call *%rsi\n"                 \
    "leave\n"                      \
    ".cfi_def_cfa %rsp, 8\n"       \
    "ret\n"

/* Stores every register, and returns the address of the interrupted instruction. */
static inline uintptr_t arch_read_context(const ucontext_t *context, uintptr_t *registers)
{
    static const uint8_t index[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers[i] = context->uc_mcontext.gregs[index[i]];
    return registers[REGISTER_RETURN];
}

/* Where an ordinary frame keeps its return address, given where it keeps the frame pointer. Both
 * count words below the canonical frame address, and 0 is nowhere. */
static inline uintptr_t arch_return_slot(uintptr_t fp_slot)
{
    (void)fp_slot;
    return 1;
}

static inline uintptr_t arch_strip_return(uintptr_t address)
{
    return address;
}

/* The context of a signal frame that has no unwind table. Here libc's always has one. */
static inline const ucontext_t *arch_bare_signal_frame(uintptr_t pc, uintptr_t sp)
{
    (void)pc;
    (void)sp;
    return NULL;
}

#endif
