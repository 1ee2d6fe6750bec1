/* A growable stack of words. All zeroes is an empty one. */
#ifndef RUNTIME_GC_WORD_STACK_H
#define RUNTIME_GC_WORD_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct word_stack {
    uintptr_t *items;
    size_t count;
    size_t capacity;
};

/* Makes room for `more` items. Like all that adds items, it returns false if memory is short. */
bool word_stack_reserve(struct word_stack *stack, size_t more);
bool word_stack_append(struct word_stack *stack, const uintptr_t *items, size_t count);
/* Empties the stack, and frees its memory if a burst has made that large. */
void word_stack_clear(struct word_stack *stack);
void word_stack_free(struct word_stack *stack);

static inline bool word_stack_push(struct word_stack *stack, uintptr_t item)
{
    if (__builtin_expect(stack->count == stack->capacity, 0) && !word_stack_reserve(stack, 1))
        return false;
    stack->items[stack->count++] = item;
    return true;
}

static inline uintptr_t word_stack_pop(struct word_stack *stack)
{
    return stack->items[--stack->count];
}

#endif
