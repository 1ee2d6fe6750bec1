/* The allocator's functions that are patched after an attach: see loader/entries.h.
 *
 * Most go to the wrappers that serve a preloaded library. But a patch also catches the calls from
 * one entry to another, and each block must count once:
 *
 * - A call from inside an allocator's library goes past the wrapper, and the outer call counts. The
 *   inner block may be a larger one, whose address the program never frees.
 * - A jump leaves no trace of where it came from, and libc's code is not all the allocator's. Then
 *   the inner call counts, and the outer one notices: see call_finish().
 *
 * No free is passed over, since a second report of one does nothing.
 */
#include "runtime/adapters/malloc/sampling.h"
#include "runtime/loader/entries.h"
#include "runtime/loader/headers.h"

/* These stand in for the fast paths, which charge and jump, and so cannot notice an inner call. */

static void *nesting_malloc(size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.malloc(size), size);
}

static void *nesting_calloc(size_t count, size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    return call_finish(call, real_allocator.calloc(count, size), count * size);
}

static void *nesting_realloc(void *old, size_t size)
{
    struct allocator_call call = call_begin(CALLER);
    sink_token token = live_samples_take_if_held(&malloc_live, old);
    void *block = real_allocator.realloc(old, size);
    live_samples_end_resize(&malloc_live, old, token, block || size == 0);
    return call_finish(call, block, size);
}

static void *nesting_reallocarray(void *old, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return real_allocator.reallocarray(old, count, size);
    struct allocator_call call = call_begin(CALLER);
    sink_token token = live_samples_take_if_held(&malloc_live, old);
    void *block = real_allocator.reallocarray(old, count, size);
    live_samples_end_resize(&malloc_live, old, token, block || bytes == 0);
    return call_finish(call, block, bytes);
}

void patched_entries_add(const char *name, void *wrapper, void *pointer, bool only_frees)
{
    struct export function = exports_find_next(name);
    bool is_libc = range_holds(exports_libc(), (uintptr_t)function.address);
    struct entry_request request = {name, wrapper, pointer, {0}};
    if (function.address && !is_libc && !only_frees)
        request.ignored_callers = loader_module_at(function.address).range;
    entries_add(request);
}

/* The malloc() of glibc, jemalloc and tcmalloc goes to no other entry. */
static bool can_take_fast_path(void)
{
    return real_allocator_function("gnu_get_libc_version") || real_allocator_function("mallctl") ||
           real_allocator_function("tc_malloc");
}

#define ADD(name, wrapper) patched_entries_add(#name, wrapper, &real_allocator.name, false)

/* Of several names for one function the first is taken, so the cheapest wrappers come first. */
void patched_entries_list(void)
{
    ADD(malloc, can_take_fast_path() ? NULL : nesting_malloc);
    patched_entries_add("free", NULL, &real_allocator.free, true);
    ADD(calloc, nesting_calloc);
    ADD(realloc, nesting_realloc);
    if (!real_allocator.reallocarray_is_wrapper)
        ADD(reallocarray, nesting_reallocarray);
    ADD(posix_memalign, NULL);
    ADD(aligned_alloc, NULL);
    ADD(memalign, NULL);
    ADD(valloc, NULL);
    ADD(pvalloc, NULL);
    real_allocator_list_operators();
    extensions_list();
}
