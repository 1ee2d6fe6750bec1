/* A growable stack of words. All zeroes is an empty one. */
#ifndef RUNTIME_GC_STACK_H
#define RUNTIME_GC_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stack {
    uintptr_t *items;
    size_t count;
    size_t capacity;
};

/* Makes room for `more` items. Like all that adds items, it returns false if memory is short. */
bool stack_reserve(struct stack *stack, size_t more);
bool stack_append(struct stack *stack, const uintptr_t *items, size_t count);
/* Empties the stack, and frees its memory if a burst has made that large. */
void stack_clear(struct stack *stack);
void stack_free(struct stack *stack);

static inline bool stack_push(struct stack *stack, uintptr_t item)
{
    if (__builtin_expect(stack->count == stack->capacity, 0) && !stack_reserve(stack, 1))
        return false;
    stack->items[stack->count++] = item;
    return true;
}

static inline uintptr_t stack_pop(struct stack *stack)
{
    return stack->items[--stack->count];
}

#endif
