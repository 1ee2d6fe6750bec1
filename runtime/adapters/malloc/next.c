#include "runtime/adapters/malloc/next.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"

static const struct link_map *allocator;
static struct extent libc, loader, allocator_code;
/* Ends with an empty one. */
static struct extent entry_points[OPTIONAL_COUNT + 3];

static void free_first(void *block)
{
    next_find();
    next.free(block);
}

struct next next = {.free = free_first};

/* These three stand in for what the process lacks. They are reached only before their names are
 * withdrawn, or where those cannot be. There is no C++ runtime to throw with. */

static void *spare_new(size_t size, uintptr_t second, uintptr_t third)
{
    (void)second, (void)third;
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static void *spare_aligned_new(size_t size, uintptr_t alignment, uintptr_t third)
{
    (void)third;
    void *block = aligned_alloc(alignment, size);
    if (!block)
        abort();
    return block;
}

static void spare_delete(void *block, uintptr_t second, uintptr_t third)
{
    (void)second, (void)third;
    free(block);
}

static const struct {
    const char *name;
    struct optional spare;
    bool allocates;
} optionals[] = {
#define NEW(name) {#name, {{.allocate = spare_new}, true}, true},
#define ALIGNED_NEW(name) {#name, {{.allocate = spare_aligned_new}, true}, true},
#define DELETE(name) {#name, {{.release = spare_delete}, true}, false},
#include "runtime/adapters/malloc/optional.def"
};

static void add_entry_point(struct extent code)
{
    struct extent *end = entry_points;
    while (end->bytes > 0)
        end++;
    *end = code;
}

/* A C program may load C++ later, privately, and each plug-in may have operators of its own. Ours
 * would take their place with nothing to pass the calls on to, so they are withdrawn. */
static void find_optionals(void)
{
    const char *missing[OPTIONAL_COUNT];
    size_t missing_count = 0;
    for (size_t i = 0; i < OPTIONAL_COUNT; i++) {
        struct export found = exports_find_next(optionals[i].name);
        if (!found.address) {
            next.optional[i] = optionals[i].spare;
            missing[missing_count++] = optionals[i].name;
            continue;
        }
        next.optional[i] = (struct optional){{found.address}, found.module != allocator};
        if (optionals[i].allocates && next.optional[i].is_wrapper)
            add_entry_point((struct extent){(uintptr_t)found.address, found.bytes});
    }
    exports_withdraw(missing, missing_count);
}

void next_find(void)
{
    int saved_errno = errno;
    struct export real_malloc = exports_find_next("malloc");
    allocator = real_malloc.module;
    next.malloc = real_malloc.address;
    next.free = exports_find_next("free").address;
    next.calloc = exports_find_next("calloc").address;
    next.realloc = exports_find_next("realloc").address;
    next.reallocarray = exports_find_next("reallocarray").address;
    next.posix_memalign = exports_find_next("posix_memalign").address;
    next.aligned_alloc = exports_find_next("aligned_alloc").address;
    next.memalign = exports_find_next("memalign").address;
    next.valloc = exports_find_next("valloc").address;
    next.pvalloc = exports_find_next("pvalloc").address;

    libc = loader_module_at(exports_find_next("gnu_get_libc_version").address).extent;
    loader = loader_module_at(exports_find_next("_dl_allocate_tls").address).extent;
    add_entry_point(loader_module_at((void *)next_find).extent);
    next.reallocarray_is_wrapper = extent_holds(libc, (uintptr_t)next.reallocarray);
    allocator_code = loader_module_at(real_malloc.address).extent;
    if (allocator_code.start != libc.start)
        add_entry_point(allocator_code);
    find_optionals();
    extensions_find();
    next.found = true;
    errno = saved_errno;
}

bool next_is_entry_point(uintptr_t address)
{
    for (const struct extent *code = entry_points; code->bytes > 0; code++)
        if (extent_holds(*code, address - 1))
            return true;
    return false;
}

bool next_may_be_nested(uintptr_t address)
{
    if (allocator_code.start == libc.start)
        return false;
    return extent_holds(allocator_code, address) || extent_holds(libc, address) ||
           extent_holds(loader, address);
}

bool next_is_allocator(uintptr_t address)
{
    next_ensure();
    return (allocator_code.start != libc.start && extent_holds(allocator_code, address)) ||
           extensions_hold(address);
}

void *next_allocator_function(const char *name)
{
    struct export found = exports_find_next(name);
    return found.module == allocator ? found.address : NULL;
}
