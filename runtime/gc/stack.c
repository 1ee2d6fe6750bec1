#include "runtime/gc/stack.h"

#include "runtime/gc/os.h"

#include <string.h>

enum { FIRST_CAPACITY = 512, KEPT_CAPACITY = 64 * 1024 };

bool stack_reserve(struct stack *stack, size_t more)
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

bool stack_append(struct stack *stack, const uintptr_t *items, size_t count)
{
    if (!stack_reserve(stack, count))
        return false;
    if (count)
        memcpy(stack->items + stack->count, items, count * sizeof *items);
    stack->count += count;
    return true;
}

void stack_clear(struct stack *stack)
{
    stack->count = 0;
    if (stack->capacity > KEPT_CAPACITY)
        stack_free(stack);
}

void stack_free(struct stack *stack)
{
    os_unmap(stack->items, stack->capacity * sizeof *stack->items);
    *stack = (struct stack){0};
}
