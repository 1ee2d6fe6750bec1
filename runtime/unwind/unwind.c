#include "runtime/unwind/unwind.h"

#include <ucontext.h>

/* Gives the innermost frame alone, and says that the rest is cut. */
static size_t innermost(uintptr_t address, uintptr_t *frames, size_t capacity, bool *cut)
{
    *cut = true;
    if (capacity > 0)
        frames[0] = address;
    return capacity > 0;
}

size_t memgc_unwind_from_caller(const void *caller, uintptr_t *frames, size_t capacity, bool *cut)
{
    return innermost((uintptr_t)caller, frames, capacity, cut);
}

size_t memgc_unwind_from_signal(const void *ucontext, uintptr_t *frames, size_t capacity, bool *cut)
{
    const mcontext_t *context = &((const ucontext_t *)ucontext)->uc_mcontext;
#ifdef __x86_64__
    return innermost(context->gregs[REG_RIP] + 1, frames, capacity, cut);
#else
    return innermost(context->pc + 1, frames, capacity, cut);
#endif
}
