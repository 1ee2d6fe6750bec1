#include "runtime/adapters/malloc/real_allocator.h"

#include <stdlib.h>

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"

static const struct link_map *allocator;
static struct address_range libc, loader, allocator_code;
/* glibc's functions that may call its malloc(), which a patch of that sees. */
static const char *const nesting_names[] = {"realloc", "posix_memalign", "aligned_alloc",
                                            "memalign"};
enum { NESTING_COUNT = sizeof nesting_names / sizeof *nesting_names };
/* Ends with an empty one. */
static struct address_range entry_points[OPERATOR_COUNT + NESTING_COUNT + 3];

static void free_first(void *block)
{
    real_allocator_find();
    real_allocator.free(block);
}

struct real_allocator real_allocator = {.free = free_first};

/* These three replace operators that the process lacks. They are reached only before their names
 * are withdrawn, or where those cannot be. There is no C++ runtime to throw with. */

static void *fallback_new(size_t size, uintptr_t second, uintptr_t third)
{
    (void)second, (void)third;
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

static void *fallback_aligned_new(size_t size, uintptr_t alignment, uintptr_t third)
{
    (void)third;
    void *block = aligned_alloc(alignment, size);
    if (!block)
        abort();
    return block;
}

static void fallback_delete(void *block, uintptr_t second, uintptr_t third)
{
    (void)second, (void)third;
    free(block);
}

static const struct {
    const char *name;
    struct cxx_operator fallback;
    bool allocates;
} operator_table[] = {
#define NEW(name) {#name, {{.allocate = fallback_new}, true}, true},
#define ALIGNED_NEW(name) {#name, {{.allocate = fallback_aligned_new}, true}, true},
#define DELETE(name) {#name, {{.release = fallback_delete}, true}, false},
#include "runtime/adapters/malloc/cxx_operators.def"
};

static void add_entry_point(struct address_range code)
{
    struct address_range *end = entry_points;
    while (end->start != 0)
        end++;
    *end = code;
}

static void add_nesting_functions(void)
{
    for (size_t i = 0; i < NESTING_COUNT; i++) {
        struct export found = exports_find_next(nesting_names[i]);
        add_entry_point(range_at((uintptr_t)found.address, found.bytes));
    }
}

/* A C program may load C++ later, privately, and each plug-in may have operators of its own. Ours
 * would take their place with nothing to pass the calls on to, so they are withdrawn. */
static void find_operators(void)
{
    const char *missing[OPERATOR_COUNT];
    size_t missing_count = 0;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) {
        struct export found = exports_find_next(operator_table[i].name);
        if (!found.address) {
            real_allocator.operators[i] = operator_table[i].fallback;
            missing[missing_count++] = operator_table[i].name;
            continue;
        }
        real_allocator.operators[i] =
            (struct cxx_operator){{found.address}, found.module != allocator};
        if (operator_table[i].allocates && real_allocator.operators[i].is_wrapper)
            add_entry_point(range_at((uintptr_t)found.address, found.bytes));
    }
    exports_withdraw(missing, missing_count);
}

/* The others do their work through functions that are patched. */
void real_allocator_list_operators(void)
{
    for (size_t i = 0; i < OPERATOR_COUNT; i++)
        if (!real_allocator.operators[i].is_wrapper)
            patched_entries_add(operator_table[i].name, NULL, &real_allocator.operators[i].allocate,
                                !operator_table[i].allocates);
}

void real_allocator_find(void)
{
    KEEP_ERRNO;
    struct export real_malloc = exports_find_next("malloc");
    allocator = real_malloc.module;
    real_allocator.malloc = real_malloc.address;
    real_allocator.free = exports_find_next("free").address;
    real_allocator.calloc = exports_find_next("calloc").address;
    real_allocator.realloc = exports_find_next("realloc").address;
    real_allocator.reallocarray = exports_find_next("reallocarray").address;
    real_allocator.posix_memalign = exports_find_next("posix_memalign").address;
    real_allocator.aligned_alloc = exports_find_next("aligned_alloc").address;
    real_allocator.memalign = exports_find_next("memalign").address;
    real_allocator.valloc = exports_find_next("valloc").address;
    real_allocator.pvalloc = exports_find_next("pvalloc").address;

    libc = exports_libc();
    loader = loader_module_at(exports_find_next("_dl_allocate_tls").address).range;
    add_entry_point(loader_module_at((void *)real_allocator_find).range);
    real_allocator.reallocarray_is_wrapper =
        range_holds(libc, (uintptr_t)real_allocator.reallocarray);
    allocator_code = loader_module_at(real_malloc.address).range;
    if (allocator_code.start != libc.start)
        add_entry_point(allocator_code);
    else if (exports_came_late())
        add_nesting_functions();
    find_operators();
    extensions_find();
    real_allocator.found = true;
}

bool real_allocator_is_entry_point(uintptr_t address)
{
    for (const struct address_range *code = entry_points; code->start != 0; code++)
        if (range_holds(*code, address - 1))
            return true;
    return false;
}

bool real_allocator_may_be_nested(uintptr_t address)
{
    if (allocator_code.start == libc.start)
        return false;
    return range_holds(allocator_code, address) || range_holds(libc, address) ||
           range_holds(loader, address);
}

bool real_allocator_holds(uintptr_t address)
{
    real_allocator_ensure();
    return (allocator_code.start != libc.start && range_holds(allocator_code, address)) ||
           extensions_hold(address);
}

void *real_allocator_function(const char *name)
{
    struct export found = exports_find_next(name);
    return found.module == allocator ? found.address : NULL;
}
