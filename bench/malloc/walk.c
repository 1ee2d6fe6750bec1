/* Prints the nanoseconds that the unwinder takes for a stack of 32 frames, and then libgcc's. */
#include <stdio.h>
#include <unwind.h>

#include "base/clock.h"
#include "runtime/unwind/unwind.h"

enum { DEPTH = 32, BATCHES = 100, WALKS = 1000 };

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *context, void *count)
{
    (void)context;
    return ++*(size_t *)count < DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

__attribute__((noinline)) static size_t walk_with_memgc(void)
{
    uintptr_t frames[DEPTH];
    bool cut;
    return memgc_unwind_from_caller(__builtin_return_address(0), frames, DEPTH, &cut);
}

static size_t walk_with_libgcc(void)
{
    size_t count = 0;
    _Unwind_Backtrace(count_frame, &count);
    return count;
}

/* The time of the quickest batch, or -1 if a walk fell short. */
static double measure(size_t (*walk)(void))
{
    double best_ns = 1e18;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start_ns = monotonic_ns();
        for (int i = 0; i < WALKS; i++)
            if (walk() != DEPTH)
                return -1;
        double ns = (double)(monotonic_ns() - start_ns) / WALKS;
        best_ns = ns < best_ns ? ns : best_ns;
    }
    return best_ns;
}

__attribute__((noinline)) static double descend(int depth, size_t (*walk)(void))
{
    volatile double ns = depth > 0 ? descend(depth - 1, walk) : measure(walk); /* no tail call */
    return ns;
}

int main(void)
{
    double ours_ns = descend(DEPTH, walk_with_memgc), theirs_ns = descend(DEPTH, walk_with_libgcc);
    printf("%.0f %.0f\n", ours_ns, theirs_ns);
    return ours_ns < 0 || theirs_ns < 0;
}
