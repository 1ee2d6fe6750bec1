#include "runtime/adapters/boehm/real_libgc.h"

#include "runtime/adapters/boehm/boehm_sampling.h"
#include "runtime/loader/entries.h"
#include "runtime/loader/imports.h"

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
#include "runtime/adapters/boehm/libgc_functions.def"
};

enum { NAME_COUNT = sizeof names / sizeof *names };

/* These serve a libgc that is opened after our names were withdrawn. The loader's lock guards them.
 */
static void *our_functions[NAME_COUNT];
static const struct link_map *late_library;

static void *find_function(const char *name)
{
    return late_library ? exports_find_in(late_library, name).address
                        : entries_original(exports_find_next(name).address);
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
#include "runtime/adapters/boehm/libgc_functions.def"

    if (libgc.GC_set_on_collection_event && libgc.GC_register_has_static_roots_callback &&
        FIND(GC_call_with_alloc_lock) && FIND(GC_base) && FIND(GC_size) && FIND(GC_is_marked) &&
        FIND(GC_get_heap_size) && FIND(GC_get_free_bytes) && FIND(GC_get_gc_no)) {
        libgc.its_code = loader_module_at(libgc.GC_size).range;
        libgc.our_code = loader_module_at(libgc_find).range;
        boehm_sampling_start();
        libgc.watched = true;
        if (exports_came_late()) /* libgc cannot be asked for the program's filter, so it stays */
            keep_listener(libgc.GC_get_on_collection_event());
        else
            libgc.GC_register_has_static_roots_callback(holds_roots);
        libgc.GC_set_on_collection_event(boehm_on_event);
    } else if (libgc.GC_generic_malloc) {
        memgc_producer_notice("the program's libgc is older than 7.6, so its heap is not recorded");
    }
    libgc.found = true;
}

#define NOT_RECORDED ", so that heap is not recorded block by block"
#define LINKED_IN "has Boehm's collector linked into it, and not as the shared libgc" NOT_RECORDED

/* A program without libgc must not find its functions in us, by dlsym() or for a plug-in that
 * brings a libgc of its own. */
static void init(void)
{
    bool has_libgc = exports_find_next("GC_malloc").address != NULL;
    const char *missing[NAME_COUNT];
    size_t missing_count = 0;
    for (size_t i = 0; i < NAME_COUNT; i++) {
        our_functions[i] = exports_find_own(names[i]).address;
        if (!has_libgc || !exports_find_next(names[i]).address)
            missing[missing_count++] = names[i];
    }
    exports_withdraw(missing, missing_count);
    /* The thread that attaches has its signals blocked, so it could not stop for a collection, and
     * must not wait for libgc's lock. The program's next allocation does this instead. */
    if (has_libgc && !libgc.found && !exports_came_late())
        libgc_find();
    struct export earlier = exports_find_earlier("GC_malloc");
    if (earlier.address && !earlier.module->l_prev)
        adapter_warn_of(earlier.module, LINKED_IN);
}

static void *our_function(const struct link_map *module, const char *name)
{
    (void)module;
    for (size_t i = 0; strncmp(name, "GC_", 3) == 0 && i < NAME_COUNT; i++)
        if (strcmp(name, names[i]) == 0)
            return our_functions[i];
    return NULL;
}

/* Drops a libgc that has been closed. `loaded` may have been given the same addresses. */
static void forget_if_closed(const struct link_map *loaded)
{
    if (!late_library)
        return;
    struct loaded_module present = loader_module_at((void *)libgc.its_code.start);
    if (present.map == late_library && present.map != loaded &&
        find_function("GC_size") == libgc.GC_size)
        return;
    live_samples_sweep(&boehm_live, NULL, NULL);
    late_library = NULL;
    libgc = (struct libgc){0};
    boehm_programs_listener = NULL;
    libgc_programs_root_filter = NULL;
}

static void use_late_library(const struct link_map *module)
{
    if (strncmp(basename(module->l_name), "libgc", strlen("libgc")) != 0) {
        adapter_warn_of(module, LINKED_IN);
    } else if (libgc.found) {
        adapter_warn_of(module, "is a second libgc in the process" NOT_RECORDED);
    } else {
        late_library = module;
        libgc_find();
        if (!libgc.watched)
            late_library = NULL;
    }
}

static void warn_if_opened_later(const struct link_map *module)
{
    if (!exports_is_initial(module) && module != exports_own_module() &&
        exports_find_in(module, "GC_malloc").address)
        adapter_warn_of(module,
                        "was not loaded with the program, which was attached to" NOT_RECORDED);
}

static void start(void)
{
    if (exports_came_late())
        for (const struct link_map *each = exports_first_module(); each; each = each->l_next)
            warn_if_opened_later(each);
}

static void module_loaded(const struct link_map *module)
{
    if (exports_came_late()) {
        warn_if_opened_later(module);
        return;
    }
    forget_if_closed(module);
    void *allocator = exports_find_in(module, "GC_malloc").address;
    if (allocator && allocator != libgc.GC_malloc)
        use_late_library(module);
    if (late_library)
        imports_route(module, IMPORTS_INTERCEPT, our_function, late_library);
}

static bool owns_mmap_call(const void *caller)
{
    return libgc.watched && range_holds(libgc.its_code, (uintptr_t)caller);
}

/* libgc's own calls are passed over: it makes them with its lock held, and the adapter's first call
 * takes that lock. That call comes after the patches, so libgc_find() finds the way past them. */
static void list_entries(void)
{
    struct export allocator = exports_find_next("GC_malloc");
    if (!allocator.address || allocator.module == exports_first_module())
        return;
    struct address_range its_code = loader_module_at(allocator.address).range;
    for (size_t i = 0; i < NAME_COUNT; i++)
        entries_add((struct entry_request){.name = names[i], .ignored_callers = its_code});
}

static void describe_heap(struct heap_entry heaps[static ALLOCATOR_COUNT])
{
    heaps[ALLOCATOR_BOEHM] = adapter_heap_entry(&boehm_live, 0);
}

/* It has no stop(): its listener stays in libgc, since the program may have chained to that. */
const struct adapter boehm_adapter = {
    .init = init,
    .start = start,
    .module_loaded = module_loaded,
    .after_fork = boehm_after_fork,
    .owns_mmap_call = owns_mmap_call,
    .list_entries = list_entries,
    .describe_heap = describe_heap,
};
