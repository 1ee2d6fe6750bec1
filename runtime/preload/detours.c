#include "runtime/preload/detours.h"

#include "runtime/adapters/malloc/next.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/imports.h"
#include "runtime/producer/adapter.h"

#include <stdio.h>
#include <string.h>

static bool is_open;
static const struct link_map *present; /* the module that is being changed */

struct errand {
    void (*work)(const void *context);
    const void *context;
};

static int run_errand(struct dl_phdr_info *first, size_t size, void *argument)
{
    (void)first, (void)size;
    const struct errand *errand = argument;
    errand->work(errand->context);
    return 1;
}

void detours_hold_modules(void (*work)(const void *context), const void *context)
{
    dl_iterate_phdr(run_errand, &(struct errand){work, context});
}

/* These serve only a library that is there from the start. */
static bool is_for_start_up(const char *name)
{
    return strncmp(name, "__", 2) == 0 || strncmp(name, "memgc_", strlen("memgc_")) == 0 ||
           strcmp(name, "stdin") == 0 || strcmp(name, "readlink") == 0;
}

static struct redirection route(const char *name)
{
    void *ours = exports_find_own(name).address;
    struct export real =
        ours && !is_for_start_up(name) ? exports_find_next(name) : (struct export){0};
    /* libgc calls itself with its lock held, and the adapter's first call takes that. */
    if (!real.address || (real.module == present && strncmp(name, "GC_", 3) == 0))
        return (struct redirection){0};
    /* A plug-in may have been told to prefer its own dependencies. */
    bool is_sure = exports_is_initial(present) || exports_is_sole(real.module, name);
    return (struct redirection){real.address, ours, is_sure};
}

/* A module that the loader is still relocating is not yet found by its address. It is met later. */
static bool is_ready(const struct link_map *module)
{
    return loader_module_at(module->l_ld).map == module &&
           module != loader_module_at(detours_open).map &&
           !next_is_allocator((uintptr_t)module->l_ld);
}

static void find_escape(const struct import *import, void *context)
{
    bool *escapes = context;
    if (import->is_pending && strcmp(import->name, "free") == 0)
        *escapes = true;
}

void detours_extend(const struct link_map *module)
{
    if (!is_open || !is_ready(module))
        return;
    present = module;
    imports_redirect(module, route);
    bool escapes = false;
    if (!exports_is_initial(module))
        imports_visit(module, IMPORTS_OF_CALLS, find_escape, &escapes);
    if (!escapes)
        return;
    char text[512];
    snprintf(text, sizeof text,
             "%.300s has not yet chosen between the process's allocators, so what it frees may "
             "seem to stay live",
             module->l_name);
    memgc_producer_notice(text);
}

void detours_open(void)
{
    is_open = true;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        detours_extend(module);
}

void detours_close(void)
{
    is_open = false;
    for (present = exports_first_module(); present; present = present->l_next)
        if (is_ready(present))
            imports_restore(present, route);
}
