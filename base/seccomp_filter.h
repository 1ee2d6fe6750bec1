/* Runs a seccomp filter on a system call that is not made, since the filter might kill for it. */
#ifndef BASE_SECCOMP_FILTER_H
#define BASE_SECCOMP_FILTER_H

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined __x86_64__
#define SECCOMP_FILTER_ARCH AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define SECCOMP_FILTER_ARCH AUDIT_ARCH_AARCH64
#else
#define SECCOMP_FILTER_ARCH 0 /* a filter that checks it forbids everything */
#endif

enum { SECCOMP_FILTER_ARGUMENTS = 4 }; /* those that filters tend to look at */

static inline uint32_t seccomp_filter_compute(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

static inline uint32_t seccomp_filter_jump(const struct sock_filter *step, uint32_t a, uint32_t b)
{
    unsigned test = BPF_OP(step->code);
    bool holds = test == BPF_JEQ   ? a == b
                 : test == BPF_JGT ? a > b
                 : test == BPF_JGE ? a >= b
                                   : a & b;
    return test == BPF_JA ? step->k : holds ? step->jt : step->jf;
}

static inline uint32_t seccomp_filter_load(const struct sock_filter *step,
                                           const struct seccomp_data *data, const uint32_t *memory)
{
    uint32_t word = BPF_MODE(step->code) == BPF_LEN ? sizeof *data : step->k;
    if (BPF_MODE(step->code) == BPF_ABS && step->k <= sizeof *data - sizeof word)
        memcpy(&word, (const char *)data + step->k, sizeof word);
    return BPF_MODE(step->code) == BPF_MEM ? memory[step->k % BPF_MEMWORDS] : word;
}

/* Returns one of SECCOMP_RET_*. For a filter that the kernel would refuse that means nothing, but
 * the run stays in bounds. */
static inline uint32_t seccomp_filter_action(const struct sock_fprog *filter, int number,
                                             const uint64_t arguments[SECCOMP_FILTER_ARGUMENTS])
{
    struct seccomp_data data = {.nr = number, .arch = SECCOMP_FILTER_ARCH};
    memcpy(data.args, arguments, SECCOMP_FILTER_ARGUMENTS * sizeof *arguments);
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t at = 0; at < filter->len; at++) {
        const struct sock_filter *step = &filter->filter[at];
        unsigned class = BPF_CLASS(step->code);
        uint32_t operand = BPF_SRC(step->code) == BPF_X ? x : step->k;
        if (class == BPF_RET)
            return (BPF_RVAL(step->code) == BPF_A ? a : step->k) & SECCOMP_RET_ACTION_FULL;
        if (class == BPF_LD || class == BPF_LDX)
            *(class == BPF_LD ? &a : &x) = seccomp_filter_load(step, &data, memory);
        else if (class == BPF_ST || class == BPF_STX)
            memory[step->k % BPF_MEMWORDS] = class == BPF_ST ? a : x;
        else if (class == BPF_ALU)
            a = seccomp_filter_compute(BPF_OP(step->code), a, operand);
        else if (class == BPF_JMP)
            at += seccomp_filter_jump(step, a, operand);
        else if (BPF_MISCOP(step->code) == BPF_TAX)
            x = a;
        else
            a = x;
    }
    return SECCOMP_RET_ALLOW;
}

#endif
