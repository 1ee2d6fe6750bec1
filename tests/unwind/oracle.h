/* Compares the unwinder with libgcc's. */
#ifndef TESTS_UNWIND_ORACLE_H
#define TESTS_UNWIND_ORACLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { ORACLE_CAPACITY = 256 };

struct stack {
    uintptr_t frames[ORACLE_CAPACITY];
    size_t count;
    bool cut;
};

/* What libgcc finds, from the entry `first` on, in the unwinder's terms. */
void oracle_stack(uintptr_t first, struct stack *stack);

bool stacks_equal(const struct stack *a, const struct stack *b);

/* Returns the depth of the caller's stack if both unwinders agree on it, with the cache cold and
 * warm, and otherwise prints both and returns 0. */
size_t agreed_depth(void);

/* Stops the compiler from making a tail call of the call before it. */
static inline size_t keep_frame(size_t value)
{
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

#ifdef __cplusplus
}
#endif

#endif
