#include "runtime/gc/c_stack.h"

#include "runtime/gc/os.h"

#include <pthread.h>

/* AddressSanitizer may keep a function's variables in a frame outside the stack. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void *__asan_get_current_fake_stack(void);
__attribute__((weak)) void *__asan_addr_is_in_fake_stack(void *frames, void *address, void **from,
                                                         void **to);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void c_stack_bound(struct c_stack *stack, const void *low, size_t bytes)
{
    stack->low = low;
    stack->top = stack->high = (const word *)(((uintptr_t)low + bytes) & -(uintptr_t)WORD_BYTES);
}

bool c_stack_open(struct c_stack *stack)
{
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    void *low;
    size_t bytes;
    pthread_attr_getstack(&attributes, &low, &bytes);
    pthread_attr_destroy(&attributes);
    c_stack_bound(stack, low, bytes);
    return true;
}

void c_stack_close(struct c_stack *stack)
{
    word_stack_free(&stack->copy);
}

__attribute__((noinline)) void c_stack_hold(struct c_stack *stack)
{
    if (!stack->high)
        return;
    stack->top = __builtin_frame_address(0);
    stack->copy.count = 0;
    if (stack->top < stack->low || stack->top >= stack->high)
        os_fatal("a thread of a conservative heap runs on an unknown C stack: "
                 "is a call to memgc_stack_switch() missing?");
    if (__asan_get_current_fake_stack)
        stack->sanitizer_frames = __asan_get_current_fake_stack();
}

READS_STACKS __attribute__((noinline)) void c_stack_copy(struct c_stack *stack)
{
    if (!stack->high)
        return;
    __builtin_unwind_init();
    c_stack_hold(stack);
    size_t words = (size_t)(stack->high - stack->top);
    if (!word_stack_reserve(&stack->copy, words))
        os_fatal("no memory to copy the stack of a thread that is about to wait");
    const volatile word *from = stack->top; /* or this becomes a memcpy(), which is instrumented */
    uintptr_t *to = stack->copy.items;
    for (size_t i = 0; i < words; i++)
        to[i] = from[i];
    stack->copy.count = words;
}

READS_STACKS void c_stack_scan(const struct c_stack *stack, c_stack_scanner *scan, void *context)
{
    const word *from = stack->copy.count ? stack->copy.items : stack->top;
    const word *to = from + (stack->high - stack->top);
    scan(from, to, context);
    for (; stack->sanitizer_frames && from < to; from++) {
        void *frame, *frame_end;
        if (__asan_addr_is_in_fake_stack(stack->sanitizer_frames, (void *)*from, &frame,
                                         &frame_end))
            scan(frame, frame_end, context);
    }
}
