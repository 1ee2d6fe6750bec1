/* A thread's C stack and registers, as a conservative heap sees them while the thread stands still.
 *
 * Registers are read off the stack: a function that calls __builtin_unwind_init() has saved there
 * all that its callers may still need.
 */
#ifndef RUNTIME_GC_C_STACK_H
#define RUNTIME_GC_C_STACK_H

#include "runtime/gc/object.h"
#include "runtime/gc/stack.h"

struct c_stack {
    const word *low, *high; /* its bounds; NULL if the heap is precise */
    const word *top;        /* the lowest word in use, when the thread last stood still */
    struct stack copy;      /* if not empty, this stands for the stack */
    void *sanitizer_frames;
};

typedef void c_stack_scanner(const word *from, const word *to, void *context);

void c_stack_bound(struct c_stack *stack, const void *low, size_t bytes);
/* Finds the calling thread's bounds, or returns false. */
bool c_stack_open(struct c_stack *stack);
void c_stack_close(struct c_stack *stack);

/* For a thread that will wait inside the caller, which has saved the registers. */
void c_stack_hold(struct c_stack *stack);

/* Ends that caller, where a tail call would give up the saved registers. */
ALWAYS_INLINE void c_stack_keep_frame(void)
{
    __asm__ volatile("" ::: "memory");
}

/* For a thread that will run on. It may then move a reference between its frames and its registers,
 * behind the back of a scan, so the scan gets a copy. */
void c_stack_copy(struct c_stack *stack);

/* Shows `scan` every word that was held or copied. It must not be instrumented by a sanitizer. */
void c_stack_scan(const struct c_stack *stack, c_stack_scanner *scan, void *context);

/* A stack has words that its program may not read. */
#define READS_STACKS __attribute__((no_sanitize("address", "thread")))

#endif
