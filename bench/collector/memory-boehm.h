/* memory.h on libgc. */

#include "base/clock.h"

#define GC_THREADS
#include <gc.h>
#include <pthread.h>

enum { MUST_FREE = false };

#define NEW(memory, type, length)                                         \
    ((void)(memory), (type)->field_count || (type)->element == MEMGC_REFS \
                         ? GC_MALLOC(bytes_of(type, length))              \
                         : GC_MALLOC_ATOMIC(bytes_of(type, length)))

static inline void on_event(GC_EventType event)
{
    static uint64_t start_ns;
    if (event == GC_EVENT_START)
        start_ns = monotonic_ns();
    if (event == GC_EVENT_END)
        pauses_add(monotonic_ns() - start_ns);
}

static inline void memory_start(void)
{
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
    GC_set_on_collection_event(on_event);
}
