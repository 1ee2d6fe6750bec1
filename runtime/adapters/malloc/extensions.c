/* Stands in for the allocators' own functions, such as mallocx() and mi_malloc(). Their blocks are
 * in one table with malloc's, since a program may free with one family what it had from another.
 */
#include "runtime/adapters/malloc/sampling.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/imports.h"

#include <string.h>

#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define CALL_REAL(name) real[EXTENSION_##name](a, b, c, d, e, f)

enum {
#define FAMILY(name)
#define SPECIAL(name) EXTENSION_##name,
#define MAKES(name, ...) SPECIAL(name)
#define STORES MAKES
#define RESIZES MAKES
#define REPLACES MAKES
#define FREES SPECIAL
#include "runtime/adapters/malloc/extensions.def"
    EXTENSION_COUNT,
    FAMILY_COUNT = 3,
};

/* Written by extensions_find(). The first moves with a patch, as in `real_allocator`. */
static void *(*real[EXTENSION_COUNT])(PARAMETERS);
static struct address_range libraries[FAMILY_COUNT];
static bool (*visit_heap)(void *heap, bool each_block,
                          bool (*visit)(void *heap, void *area, void *block, size_t bytes, void *),
                          void *context);

/* mimalloc aligns a block by giving out an address inside a larger one. */
static _Atomic size_t largest_alignment;

static size_t aligned(size_t bytes, size_t alignment)
{
    for (size_t seen = largest_alignment; alignment > seen;)
        if (atomic_compare_exchange_weak(&largest_alignment, &seen, alignment))
            break;
    return bytes;
}

/* An overflow must not come out as 0, which to a resize means that it frees. */
static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

static size_t text_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

/* As call_finish(), for a block that takes the place of one whose token has been taken. */
static void *finish_resize(struct allocator_call call, const void *old, sink_token token,
                           bool old_is_gone, void *block, size_t size)
{
    live_samples_end_resize(&malloc_live, old, token, old_is_gone);
    return call_finish(call, block, size);
}

#define SPECIAL(name) EXPORT void *name(PARAMETERS);
#define FAMILY(name)

#define MAKES(name, bytes)                               \
    SPECIAL(name)                                        \
    void *name(PARAMETERS)                               \
    {                                                    \
        struct allocator_call call = call_begin(CALLER); \
        void *result = CALL_REAL(name);                  \
        return call_finish(call, result, bytes);         \
    }

/* The result is an int, so the upper half of its register means nothing. */
#define STORES(name, where, bytes)                       \
    SPECIAL(name)                                        \
    void *name(PARAMETERS)                               \
    {                                                    \
        struct allocator_call call = call_begin(CALLER); \
        void *error = CALL_REAL(name);                   \
        if ((int)(uintptr_t)error == 0)                  \
            call_finish(call, *(void **)(where), bytes); \
        return error;                                    \
    }

#define RESIZES_WITH(name, old, bytes, always_frees)                                        \
    SPECIAL(name)                                                                           \
    void *name(PARAMETERS)                                                                  \
    {                                                                                       \
        struct allocator_call call = call_begin(CALLER);                                    \
        sink_token token = live_samples_take_if_held(&malloc_live, (void *)(old));          \
        void *result = CALL_REAL(name);                                                     \
        size_t size = bytes;                                                                \
        return finish_resize(call, (void *)(old), token, result || !size || (always_frees), \
                             result, size);                                                 \
    }
#define RESIZES(name, old, bytes) RESIZES_WITH(name, old, bytes, false)
#define REPLACES(name, old, bytes) RESIZES_WITH(name, old, bytes, true)

#define FREES(name)                                 \
    SPECIAL(name)                                   \
    void *name(PARAMETERS)                          \
    {                                               \
        real_allocator_ensure();                    \
        live_samples_free(&malloc_live, (void *)a); \
        return CALL_REAL(name);                     \
    }

#include "runtime/adapters/malloc/extensions.def"

/* Resizes block a in place to between b and b + c bytes, and returns the size that it then has. */
void *xallocx(PARAMETERS)
{
    struct allocator_call call = call_begin(CALLER);
    void *result = CALL_REAL(xallocx);
    size_t size = (uintptr_t)result;
    if (size >= b) {
        live_samples_free(&malloc_live, (void *)a);
        call_finish(call, (void *)a, size - b < c ? size : b + c);
    }
    return result;
}

/* Resizes the block whose address is kept at a, and returns 0 or an error. */
void *mi_reallocarr(PARAMETERS)
{
    struct allocator_call call = call_begin(CALLER);
    void **where = (void **)a, *old = where ? *where : NULL;
    sink_token token = live_samples_take_if_held(&malloc_live, old);
    void *error = CALL_REAL(mi_reallocarr);
    bool resized = where && (int)(uintptr_t)error == 0;
    finish_resize(call, old, token, resized, resized ? *where : NULL, b * c);
    return error;
}

static bool free_visited(void *heap, void *area, void *block, size_t bytes, void *context)
{
    (void)heap, (void)area, (void)context;
    size_t reach = largest_alignment;
    for (size_t at = 0; block && at < bytes && at <= reach; at += sizeof(void *))
        live_samples_free(&malloc_live, (char *)block + at);
    return true;
}

/* Frees every block of heap a at once. */
void *mi_heap_destroy(PARAMETERS)
{
    real_allocator_ensure();
    if (a && visit_heap)
        visit_heap((void *)a, true, free_visited, NULL);
    return CALL_REAL(mi_heap_destroy);
}

/* Reached only where the name of a function that the process lacks cannot be withdrawn. */
static void *fail(PARAMETERS)
{
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    return NULL;
}

static const struct {
    const char *name;
    bool is_family, only_frees;
} entries[EXTENSION_COUNT + FAMILY_COUNT] = {
#define FAMILY(name) {#name, true, false},
#define SPECIAL(name) {#name, false, false},
#define MAKES(name, ...) SPECIAL(name)
#define STORES MAKES
#define RESIZES MAKES
#define REPLACES MAKES
#define FREES(name) {#name, false, true},
#include "runtime/adapters/malloc/extensions.def"
};

/* An allocator's functions call each other by name, often by a jump that leaves no trace of it. A
 * block would be charged for at each step, so those calls are sent straight to their targets. */
static void *function_to_bypass(const struct link_map *module, const char *name)
{
    (void)module;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (strcmp(entries[i].name, name) == 0 && !exports_find_earlier(name).address)
            return exports_find_own(name).address;
    return NULL;
}

void extensions_find(void)
{
    const char *missing[EXTENSION_COUNT];
    size_t missing_count = 0, families = 0, index = 0;
    const struct link_map *library = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        const char *name = entries[i].name;
        if (entries[i].is_family) {
            struct export found = exports_find_next(name);
            library = found.module;
            libraries[families++] = loader_module_at(found.address).range;
            if (library && !exports_came_late())
                imports_route(library, IMPORTS_BYPASS, function_to_bypass, NULL);
            continue;
        }
        void *function = library ? exports_find_next(name).address : NULL;
        real[index++] = function ? function : (void *)fail;
        if (!function)
            missing[missing_count++] = name;
    }
    if (real[EXTENSION_mi_heap_destroy] != fail)
        visit_heap = exports_find_next("mi_heap_visit_blocks").address;
    exports_withdraw(missing, missing_count);
}

void extensions_list(void)
{
    for (size_t i = 0, index = 0; i < sizeof entries / sizeof *entries; i++) {
        if (entries[i].is_family)
            continue;
        if (real[index] != fail)
            patched_entries_add(entries[i].name, NULL, &real[index], entries[i].only_frees);
        index++;
    }
}

bool extensions_hold(uintptr_t address)
{
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        if (range_holds(libraries[i], address))
            return true;
    return false;
}
