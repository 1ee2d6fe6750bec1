/* The registers of one frame, by DWARF number, and all that depends on the architecture. */
#ifndef RUNTIME_UNWIND_FRAME_H
#define RUNTIME_UNWIND_FRAME_H

#include <ucontext.h>

#ifdef __x86_64__
#include "runtime/unwind/x86_64.h"
#else
#include "runtime/unwind/aarch64.h"
#endif

struct register_frame {
    uintptr_t pc; /* a return address, or an interrupted instruction plus one */
    uintptr_t registers[REGISTER_COUNT];
    uint32_t known; /* a bit for each register that holds its true value */
};

static inline bool frame_knows(const struct register_frame *frame, uint64_t number)
{
    return number < REGISTER_COUNT && frame->known >> number & 1;
}

static inline void frame_from_signal(struct register_frame *frame, const ucontext_t *context)
{
    frame->pc = arch_read_context(context, frame->registers) + 1;
    frame->known = UINT32_MAX;
}

#endif
