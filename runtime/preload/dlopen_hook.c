/* dlopen() cannot be wrapped: it searches the paths of its caller, and returns only after the
 * constructors have run. But the C library's start files give every module two weak references.
 *
 * The module calls __gmon_start__() as its initialisation begins, if anything defines that.
 * It finds our __cxa_finalize() before libc's, unless it looks in its own dependencies first.
 */
#include "runtime/preload/preload.h"

#include "runtime/adapters/adapter.h"
#include "runtime/loader/imports.h"

static bool is_started;

EXPORT void __cxa_finalize(void *module); /* NOLINT: the name is libc's */
void __cxa_finalize(void *module)
{
    REAL(__cxa_finalize)(module);
}

static void check_order(const struct import *import, void *context)
{
    bool *binds_deep = context;
    if (import->is_weak && strcmp(import->name, "__cxa_finalize") == 0)
        *binds_deep = import->target == REAL(__cxa_finalize);
}

static void *our_function(const struct link_map *module, const char *name)
{
    (void)module;
    return exports_find_own(name).address;
}

static void intercept_if_deep(const struct link_map *module)
{
    bool binds_deep = false;
    imports_visit(module, IMPORTS_OF_ADDRESSES, check_order, &binds_deep);
    if (!binds_deep)
        return;
    imports_route(module, IMPORTS_INTERCEPT, our_function, NULL);
    ADAPTERS_CALL(check_imports, module);
}

static void announce_module(const void *module)
{
    if (!exports_came_late())
        intercept_if_deep(module);
    if (module != exports_own_module())
        ADAPTERS_CALL(module_loaded, module);
}

static void module_loaded(const struct link_map *module)
{
    if (!module || loader_is_permanent(module))
        return;
    if (exports_came_late()) /* an attach or a detach may be calling the adapters too */
        exports_with_modules_locked(announce_module, module);
    else
        announce_module(module);
}

EXPORT void interpose_gmon_start(void) __asm__("__gmon_start__");
void interpose_gmon_start(void)
{
    KEEP_ERRNO;
    ADAPTERS_CALL(before_constructors);
    if (is_started)
        module_loaded(loader_module_at(CALLER).map);
}

void dlopen_hook_start(void)
{
    is_started = true;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        module_loaded(module);
}
