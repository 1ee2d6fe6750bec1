#include "runtime/gc/word_stack.h"

#include "runtime/gc/os.h"

#include <string.h>

enum { FIRST_CAPACITY = 512, KEPT_CAPACITY = 64 * 1024 };

bool word_stack_reserve(struct word_stack *stack, size_t more)
{
    if (more <= stack->capacity - stack->count)
        return true;
    size_t capacity = stack->capacity ? stack->capacity : FIRST_CAPACITY;
    while (capacity - stack->count < more)
        capacity *= 2;
    uintptr_t *items = os_map(capacity * sizeof *items);
    if (!items)
        return false;
    if (stack->count)
        memcpy(items, stack->items, stack->count * sizeof *items);
    os_unmap(stack->items, stack->capacity * sizeof *items);
    stack->items = items;
    stack->capacity = capacity;
    return true;
}

bool word_stack_append(struct word_stack *stack, const uintptr_t *items, size_t count)
{
    if (!word_stack_reserve(stack, count))
        return false;
    if (count)
        memcpy(stack->items + stack->count, items, count * sizeof *items);
    stack->count += count;
    return true;
}

void word_stack_clear(struct word_stack *stack)
{
    stack->count = 0;
    if (stack->capacity > KEPT_CAPACITY)
        word_stack_free(stack);
}

void word_stack_free(struct word_stack *stack)
{
    os_unmap(stack->items, stack->capacity * sizeof *stack->items);
    *stack = (struct word_stack){0};
}
