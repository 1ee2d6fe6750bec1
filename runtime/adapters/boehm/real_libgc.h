/* The program's own libgc, which is looked up at start-up or when it is opened. memgc is built
 * without libgc's headers. */
#ifndef RUNTIME_ADAPTERS_BOEHM_REAL_LIBGC_H
#define RUNTIME_ADAPTERS_BOEHM_REAL_LIBGC_H

#include "runtime/adapters/adapter.h"
#include "runtime/loader/headers.h"

/* GC_EventType. */
enum libgc_event {
    LIBGC_START,
    LIBGC_MARK_START,
    LIBGC_MARK_END,
    LIBGC_RECLAIM_START,
    LIBGC_RECLAIM_END,
    LIBGC_END,
    LIBGC_PRE_STOP_WORLD,
    LIBGC_POST_STOP_WORLD,
    LIBGC_PRE_START_WORLD,
    LIBGC_POST_START_WORLD,
};

typedef void (*libgc_listener)(enum libgc_event event);
/* Says whether a segment of a loaded file holds roots. */
typedef int (*libgc_root_filter)(const char *file, void *start, size_t size);

/* Constant once `found` is set, for as long as libgc is loaded. */
struct libgc {
    atomic_bool found;
    bool watched; /* it has all that the adapter needs; else calls are only passed on */
    struct address_range its_code;
    struct address_range our_code;

    /* The functions that the adapter stands in for. */
#define ALLOCATOR(name, type, parameters, ...) void *(*name)parameters;
#define OTHER(name, result, parameters) __typeof__(result parameters) *(name);
#include "runtime/adapters/boehm/libgc_functions.def"

    /* Those that it uses. Only the first takes libgc's lock. */
    void *(*GC_call_with_alloc_lock)(void *(*function)(void *argument), void *argument);
    void *(*GC_base)(const void *address);
    size_t (*GC_size)(const void *block);
    int (*GC_is_marked)(const void *block);
    size_t (*GC_get_heap_size)(void);
    size_t (*GC_get_free_bytes)(void);
    uintptr_t (*GC_get_gc_no)(void);
};

extern HIDDEN struct libgc libgc;

/* NULL, or the program's own filter, which ours consults. */
extern _Atomic libgc_root_filter libgc_programs_root_filter;

/* Fills in `libgc`, and begins to follow its collections if it can be watched. */
void libgc_find(void);

/* libgc calls its own entry points, which leads back to the adapter, and such a block is counted by
 * the outer call. A flag could not mark the inner calls, because finalisers run inside the
 * allocators, and may allocate or never return. After a tail call in libgc, the return address is
 * the adapter's. */
static inline bool libgc_is_program(const void *caller)
{
    return libgc.watched && !range_holds(libgc.its_code, (uintptr_t)caller) &&
           !range_holds(libgc.our_code, (uintptr_t)caller);
}

/* Turns libgc's events into probes, and into pauses and deaths in the trace. libgc calls it with
 * its lock held. */
void boehm_on_event(enum libgc_event event);

/* NULL, or the program's own listener, which is called after ours. */
extern _Atomic libgc_listener boehm_programs_listener;

#endif
