/* memory.h on libgc. */

#define GC_THREADS
#include <gc.h>
#include <pthread.h>
#include <time.h>

enum { MUST_FREE = false };

typedef void allocator;

#define NEW(memory, type, length)                                         \
    ((void)(memory), (type)->field_count || (type)->element == MEMGC_REFS \
                         ? GC_MALLOC(bytes_of(type, length))              \
                         : GC_MALLOC_ATOMIC(bytes_of(type, length)))

static inline void on_event(GC_EventType event)
{
    static struct timespec start, end;
    if (event == GC_EVENT_START)
        clock_gettime(CLOCK_MONOTONIC, &start);
    if (event == GC_EVENT_END && clock_gettime(CLOCK_MONOTONIC, &end) == 0)
        pauses_add((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
}

static inline void memory_start(void)
{
    GC_INIT();
    GC_set_on_collection_event(on_event);
}

static inline allocator *memory_attach(void)
{
    return NULL;
}

static inline void memory_detach(allocator *unused)
{
    (void)unused;
}

static inline void memory_stop(void)
{
}
