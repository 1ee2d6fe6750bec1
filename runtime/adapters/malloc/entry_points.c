/* The functions that take the place of the allocator's.
 *
 * malloc, calloc, realloc and free are the cost of leaving memgc on, so each is a few instructions
 * and a jump, with no frame.
 */
#include <malloc.h>
#include <stdlib.h>

#include "runtime/adapters/malloc/sampling.h"

/* The alignment and size that the last aligned `operator new` of this thread was asked for. */
static THREAD_LOCAL struct {
    size_t alignment, size;
} aligned_request;

SLOW_PATH void *malloc_slowly(size_t size, const void *caller)
{
    sampling_refund(size);
    sampling_begin();
    return sampling_end(real_allocator.malloc(size), size, caller);
}

EXPORT void *malloc(size_t size)
{
    if (sampling_charge(size))
        return real_allocator.malloc(size);
    return malloc_slowly(size, CALLER);
}

SLOW_PATH void free_slowly(void *block)
{
    live_samples_report_death(&malloc_live, block, live_samples_take(&malloc_live, block));
    real_allocator.free(block);
}

EXPORT void free(void *ptr)
{
    if (live_samples_may_hold(&malloc_live, ptr))
        free_slowly(ptr);
    else
        real_allocator.free(ptr);
}

SLOW_PATH void *calloc_slowly(size_t count, size_t size, const void *caller)
{
    sampling_refund(count * size);
    sampling_begin();
    return sampling_end(real_allocator.calloc(count, size), count * size, caller);
}

/* If the product overflows, the call fails and no block is recorded. */
EXPORT void *calloc(size_t nmemb, size_t size)
{
    if (sampling_charge(nmemb * size))
        return real_allocator.calloc(nmemb, size);
    return calloc_slowly(nmemb, size, CALLER);
}

/* A resize is a death and a birth. The old block leaves the table first, because another thread can
 * be given its address at once. A NULL result has freed it only if the size was 0. */
static void *end_resize(const void *old, sink_token token, void *block, size_t size,
                        const void *caller)
{
    live_samples_end_resize(&malloc_live, old, token, block || size == 0);
    return sampling_end(block, size, caller);
}

SLOW_PATH void *realloc_slowly(void *old, size_t size, const void *caller)
{
    sampling_refund(size);
    sampling_begin();
    sink_token token = live_samples_take_if_held(&malloc_live, old);
    return end_resize(old, token, real_allocator.realloc(old, size), size, caller);
}

EXPORT void *realloc(void *ptr, size_t size)
{
    if (sampling_charge(size) && (!ptr || !live_samples_may_hold(&malloc_live, ptr)))
        return real_allocator.realloc(ptr, size);
    return realloc_slowly(ptr, size, CALLER);
}

/* glibc's calls realloc(), which does the accounting. */
EXPORT void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    sampling_begin();
    size_t bytes;
    if (real_allocator.reallocarray_is_wrapper || __builtin_mul_overflow(nmemb, size, &bytes))
        return real_allocator.reallocarray(ptr, nmemb, size);
    sink_token token = live_samples_take_if_held(&malloc_live, ptr);
    return end_resize(ptr, token, real_allocator.reallocarray(ptr, nmemb, size), bytes, CALLER);
}

/* The C++ runtime rounds a size up to the alignment before it passes the call on. */
static size_t requested_size(size_t alignment, size_t size)
{
    size_t request = aligned_request.size;
    bool matches = aligned_request.alignment == alignment && size - request <= alignment;
    aligned_request.alignment = 0;
    return matches && alignment != 0 ? request : size;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.aligned_alloc(alignment, size),
                       requested_size(alignment, size));
}

EXPORT int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    int error = real_allocator.posix_memalign(memptr, alignment, size);
    call_finish(call, error ? NULL : *memptr, requested_size(alignment, size));
    return error;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.memalign(alignment, size), size);
}

EXPORT void *valloc(size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.valloc(size), size);
}

EXPORT void *pvalloc(size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.pvalloc(size), size);
}

SLOW_PATH void *new_sampled(size_t size, uintptr_t second, uintptr_t third,
                            const struct cxx_operator *function, const void *caller)
{
    struct allocator_call call = call_begin(caller);
    return call_finish(call, function->allocate(size, second, third), size);
}

SLOW_PATH void delete_sampled(void *block, uintptr_t second, uintptr_t third,
                              const struct cxx_operator *function)
{
    real_allocator_ensure();
    live_samples_free(&malloc_live, block);
    function->release(block, second, third);
}

#define NEW_WITH(name, preparation)                                                       \
    EXPORT void *interpose_##name(size_t, uintptr_t, uintptr_t) __asm__(#name);           \
    void *interpose_##name(size_t size, uintptr_t second, uintptr_t third)                \
    {                                                                                     \
        const struct cxx_operator *function = &real_allocator.operators[OPERATOR_##name]; \
        if (!function->is_wrapper)                                                        \
            return new_sampled(size, second, third, function, CALLER);                    \
        preparation;                                                                      \
        return function->allocate(size, second, third);                                   \
    }
#define NEW(name) NEW_WITH(name, (void)0)
#define ALIGNED_NEW(name) \
    NEW_WITH(name, (aligned_request.alignment = second, aligned_request.size = size))

#define DELETE(name)                                                                      \
    EXPORT void interpose_##name(void *, uintptr_t, uintptr_t) __asm__(#name);            \
    void interpose_##name(void *block, uintptr_t second, uintptr_t third)                 \
    {                                                                                     \
        const struct cxx_operator *function = &real_allocator.operators[OPERATOR_##name]; \
        if (function->is_wrapper)                                                         \
            function->release(block, second, third);                                      \
        else                                                                              \
            delete_sampled(block, second, third, function);                               \
    }

#include "runtime/adapters/malloc/cxx_operators.def"
