#include "runtime/adapters/boehm/libgc.h"

#include "runtime/adapters/boehm/sampling.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/imports.h"
#include "runtime/producer/adapter.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

struct libgc libgc;
_Atomic libgc_root_filter libgc_programs_root_filter;

/* libgc takes every library's data for roots, and collects less often the more roots it has. Ours
 * would change its pace, and a number there might keep a block alive. */
static int holds_roots(const char *file, void *start, size_t size)
{
    if ((uintptr_t)&libgc - (uintptr_t)start < size)
        return false;
    libgc_root_filter filter = libgc_programs_root_filter;
    return !filter || filter(file, start, size);
}

static const char *const names[] = {
#define ALLOCATOR(name, ...) #name,
#define OTHER(name, ...) #name,
#include "runtime/adapters/boehm/entry_points.def"
#undef ALLOCATOR
#undef OTHER
};

enum { NAME_COUNT = sizeof names / sizeof *names };

/* These serve a libgc that is opened after our names were withdrawn. The loader's lock guards them.
 */
static void *our_functions[NAME_COUNT];
static const struct link_map *late_library;

static void *find_function(const char *name)
{
    return (late_library ? exports_find_in(late_library, name) : exports_find_next(name)).address;
}

#define FIND(name) (libgc.name = find_function(#name))

static void keep_listener(libgc_listener listener)
{
    if (listener != boehm_on_event)
        boehm_programs_listener = listener;
}

/* Threads that race here all store the same values. */
void libgc_find(void)
{
#define ALLOCATOR(name, ...) FIND(name);
#define OTHER(name, ...) FIND(name);
#include "runtime/adapters/boehm/entry_points.def"
#undef ALLOCATOR
#undef OTHER

    if (libgc.GC_set_on_collection_event && libgc.GC_register_has_static_roots_callback &&
        FIND(GC_call_with_alloc_lock) && FIND(GC_base) && FIND(GC_size) && FIND(GC_is_marked) &&
        FIND(GC_get_heap_size) && FIND(GC_get_free_bytes) && FIND(GC_get_gc_no)) {
        FIND(GC_get_kind_and_size);
        FIND(GC_get_push_other_roots);
        libgc.its_code = loader_module_at(libgc.GC_size).extent;
        libgc.our_code = loader_module_at(libgc_find).extent;
        boehm_sampling_start();
        libgc.watched = true;
        if (exports_came_late()) /* there is no asking for the program's filter of roots */
            keep_listener(libgc.GC_get_on_collection_event());
        else
            libgc.GC_register_has_static_roots_callback(holds_roots);
        libgc.GC_set_on_collection_event(boehm_on_event);
    } else if (libgc.GC_generic_malloc) {
        memgc_producer_notice("the program's libgc is older than 7.6, so its heap is not recorded");
    }
    libgc.found = true;
}

static void warn_of(const struct link_map *module, const char *problem)
{
    char text[512];
    snprintf(text, sizeof text, "%.300s %s, so that heap is not recorded block by block",
             module->l_name[0] ? module->l_name : "the program", problem);
    memgc_producer_notice(text);
}

#define LINKED_IN "has Boehm's collector linked into it, and not as the shared libgc"

/* A program without libgc must not find its functions in us, by dlsym() or for a plug-in that
 * brings a libgc of its own. */
void libgc_start(void)
{
    int saved_errno = errno;
    bool has_libgc = exports_find_next("GC_malloc").address != NULL;
    const char *missing[NAME_COUNT];
    size_t missing_count = 0;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        our_functions[i] = exports_find_own(names[i]).address;
        if (!has_libgc || !exports_find_next(names[i]).address)
            missing[missing_count++] = names[i];
    }
    exports_withdraw(missing, missing_count);
    /* A borrowed thread must not wait for libgc's lock: it could not stop for the collection that
     * holds it. The program's next allocation does this instead. */
    if (has_libgc && !libgc.found && !exports_came_late())
        libgc_find();
    struct export hider = exports_find_earlier("GC_malloc");
    if (hider.address && !hider.module->l_prev)
        warn_of(hider.module, LINKED_IN);
    errno = saved_errno;
}

static struct redirection route_to_adapter(const char *name)
{
    for (size_t i = 0; strncmp(name, "GC_", 3) == 0 && i < NAME_COUNT; i++)
        if (strcmp(name, names[i]) == 0)
            return (struct redirection){find_function(name), our_functions[i],
                                        exports_is_sole(late_library, name)};
    return (struct redirection){0};
}

/* Drops a libgc that has been closed. `arrival` may have been given the same addresses. */
static void forget_if_closed(const struct link_map *arrival)
{
    if (!late_library)
        return;
    struct loaded_module present = loader_module_at((void *)libgc.its_code.start);
    if (present.map == late_library && present.map != arrival &&
        find_function("GC_size") == libgc.GC_size)
        return;
    boehm_forget_all();
    late_library = NULL;
    libgc = (struct libgc){0};
    boehm_programs_listener = NULL;
    libgc_programs_root_filter = NULL;
}

static void adopt(const struct link_map *module)
{
    if (strncmp(basename(module->l_name), "libgc", strlen("libgc")) != 0) {
        warn_of(module, LINKED_IN);
    } else if (libgc.found) {
        warn_of(module, "is a second libgc in the process");
    } else {
        late_library = module;
        libgc_find();
        if (!libgc.watched)
            late_library = NULL;
    }
}

void libgc_meet(const struct link_map *module)
{
    forget_if_closed(module);
    void *allocator = exports_find_in(module, "GC_malloc").address;
    if (allocator && allocator != libgc.GC_malloc)
        adopt(module);
    if (late_library)
        imports_redirect(module, route_to_adapter);
}

void libgc_pass_over(const struct link_map *module)
{
    if (exports_find_in(module, "GC_malloc").address)
        warn_of(module, "was not loaded with the program, which was attached to");
}
