#include "runtime/preload/preload.h"

#include "runtime/adapters/adapter.h"
#include "runtime/loader/imports.h"

static bool are_applied;

/* Of this library's exports, these serve only if it was preloaded. */
static bool is_for_start_up(const char *name)
{
    return strncmp(name, "__", 2) == 0 || strncmp(name, "memgc_", strlen("memgc_")) == 0 ||
           strcmp(name, "stdin") == 0;
}

static void *replacement(const struct link_map *module, const char *name)
{
    void *ours = exports_find_own(name).address;
    return ours && !is_for_start_up(name) && !ADAPTERS_ANY(leaves_import, module, name) ? ours
                                                                                        : NULL;
}

/* A module that the loader is still relocating is not yet found by its address. The dlopen hook
 * sees it later. */
static bool can_be_patched(const struct link_map *module)
{
    return loader_module_at(module->l_ld).map == module && module != exports_own_module();
}

void import_patches_extend(const struct link_map *module)
{
    if (!are_applied || !can_be_patched(module))
        return;
    imports_route(module, IMPORTS_INTERCEPT, replacement, NULL);
    ADAPTERS_CALL(check_imports, module);
}

void import_patches_apply(void)
{
    are_applied = true;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        import_patches_extend(module);
}

void import_patches_remove(void)
{
    are_applied = false;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        if (can_be_patched(module))
            imports_route(module, IMPORTS_RESTORE, replacement, NULL);
}
