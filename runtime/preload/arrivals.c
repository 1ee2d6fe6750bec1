/* dlopen() cannot be wrapped: it searches the paths of its caller, and returns only after the
 * constructors have run. But the C library's start files give every module two weak references.
 *
 * The module calls __gmon_start__() as its initialisation begins, if anything defines that.
 * It finds our __cxa_finalize() before libc's, unless it looks in its own dependencies first.
 */
#include "runtime/preload/arrivals.h"

#include "runtime/adapters/malloc/next.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/imports.h"
#include "runtime/preload/detours.h"
#include "runtime/producer/adapter.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void (*listener)(const struct link_map *module);
static void (*_Atomic next_finalize)(void *module);

EXPORT void interpose_finalize(void *module) __asm__("__cxa_finalize");
void interpose_finalize(void *module)
{
    if (!next_finalize)
        next_finalize = exports_find_next("__cxa_finalize").address;
    next_finalize(module);
}

static void check_order(const struct import *import, void *context)
{
    bool *binds_deep = context;
    if (import->is_weak && strcmp(import->name, "__cxa_finalize") == 0)
        *binds_deep = import->target == next_finalize;
}

static struct redirection route_to_adapters(const char *name)
{
    void *ours = exports_find_own(name).address;
    struct export real = ours ? exports_find_next(name) : (struct export){0};
    if (!real.address)
        return (struct redirection){0};
    return (struct redirection){real.address, ours, exports_is_sole(real.module, name)};
}

static void check_allocator(const struct import *import, void *context)
{
    bool *escapes = context;
    if (strcmp(import->name, "malloc") == 0 || strcmp(import->name, "free") == 0)
        *escapes |= import->target != exports_find_own(import->name).address;
}

/* A module that has been given another allocator than the program's must keep it. */
static void redirect_if_deep(const struct link_map *module)
{
    bool binds_deep = false, escapes = false;
    imports_visit(module, IMPORTS_OF_ADDRESSES, check_order, &binds_deep);
    if (!binds_deep)
        return;
    imports_redirect(module, route_to_adapters);
    imports_visit(module, IMPORTS_ALL, check_allocator, &escapes);
    if (!escapes)
        return;
    char text[512];
    snprintf(text, sizeof text,
             "%.300s was opened with RTLD_DEEPBIND and may use another malloc than the program's, "
             "so what it allocates and frees is not seen",
             module->l_name);
    memgc_producer_notice(text);
}

static void welcome_late(const void *module)
{
    detours_extend(module);
    listener(module);
}

static void welcome(const struct link_map *module)
{
    if (!module || loader_is_permanent(module))
        return;
    if (exports_came_late()) {
        detours_hold_modules(welcome_late, module);
        return;
    }
    redirect_if_deep(module);
    listener(module);
}

EXPORT void interpose_gmon_start(void) __asm__("__gmon_start__");
void interpose_gmon_start(void)
{
    int saved_errno = errno;
    /* This withdraws the functions that the process lacks, before a constructor tests for them. */
    next_ensure();
    if (listener)
        welcome(loader_module_at(__builtin_return_address(0)).map);
    errno = saved_errno;
}

void arrivals_watch(void (*arrived)(const struct link_map *module))
{
    int saved_errno = errno;
    next_finalize = exports_find_next("__cxa_finalize").address;
    listener = arrived;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        welcome(module);
    errno = saved_errno;
}
