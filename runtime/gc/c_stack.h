/* A thread's C stack and registers, as a conservative heap sees them while the thread is stopped.
 *
 * Registers are read off the stack: a function that calls __builtin_unwind_init() has saved there
 * all that its callers may still need.
 */
#ifndef RUNTIME_GC_C_STACK_H
#define RUNTIME_GC_C_STACK_H

#include "runtime/gc/object.h"
#include "runtime/gc/word_stack.h"

struct c_stack {
    const word *low, *high; /* its bounds; NULL if the heap is precise */
    const word *top;        /* the lowest word in use, when the thread last stopped */
    struct word_stack copy; /* if not empty, this is scanned in place of the stack */
    void *sanitizer_frames;
};

typedef void c_stack_scanner(const word *from, const word *to, void *context);

void c_stack_bound(struct c_stack *stack, const void *low, size_t bytes);
/* Finds the calling thread's bounds, or returns false. */
bool c_stack_open(struct c_stack *stack);
void c_stack_close(struct c_stack *stack);

/* Notes the top of the stack, for a scan in place. The caller must have saved the registers, and
 * the thread must wait inside the caller until the scan is over. */
void c_stack_hold(struct c_stack *stack);

/* Put this last in that caller. It prevents a tail call, which would pop the saved registers. */
ALWAYS_INLINE void c_stack_keep_frame(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Copies the stack of a thread that will go on running. A scan in place could miss a reference that
 * the thread moves between its frames and its registers meanwhile. */
void c_stack_copy(struct c_stack *stack);

/* Shows `scan` every word that was held or copied. It must not be instrumented by a sanitizer. */
void c_stack_scan(const struct c_stack *stack, c_stack_scanner *scan, void *context);

/* Turns the sanitizers off for a function that reads whole stacks, which include their red
 * zones. */
#define READS_STACKS __attribute__((no_sanitize("address", "thread")))

#endif
