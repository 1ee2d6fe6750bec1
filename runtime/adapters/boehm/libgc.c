#include "runtime/adapters/boehm/libgc.h"

#include "runtime/adapters/boehm/sampling.h"
#include "runtime/loader/exports.h"
#include "runtime/producer/adapter.h"

#include <errno.h>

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

#define FIND(name) (libgc.name = exports_find_next(#name).address)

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
        libgc.its_code = loader_module_at(libgc.GC_size).extent;
        libgc.our_code = loader_module_at(libgc_find).extent;
        boehm_sampling_start();
        libgc.watched = true;
        libgc.GC_set_on_collection_event(boehm_on_event);
        libgc.GC_register_has_static_roots_callback(holds_roots);
    } else if (libgc.GC_generic_malloc) {
        memgc_producer_notice("the program's libgc is older than 7.6, so its heap is not recorded");
    }
    libgc.found = true;
}

/* A program without libgc must not find its functions in us, by dlsym() or for a plug-in that
 * brings a libgc of its own. */
void libgc_start(void)
{
    static const char *const names[] = {
#define ALLOCATOR(name, ...) #name,
#define OTHER(name, ...) #name,
#include "runtime/adapters/boehm/entry_points.def"
#undef ALLOCATOR
#undef OTHER
    };
    enum { COUNT = sizeof names / sizeof *names };

    int saved_errno = errno;
    bool has_libgc = exports_find_next("GC_malloc").address != NULL;
    const char *missing[COUNT];
    size_t missing_count = 0;
    for (size_t i = 0; i < COUNT; i++)
        if (!has_libgc || !exports_find_next(names[i]).address)
            missing[missing_count++] = names[i];
    exports_withdraw(missing, missing_count);
    if (has_libgc && !libgc.found)
        libgc_find();
    errno = saved_errno;
}
