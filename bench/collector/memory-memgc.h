/* memory.h on libmemgc. */

enum { MUST_FREE = false };

typedef struct memgc_mutator allocator;

#ifdef NO_ROOTS /* for MEMGC_CONSERVATIVE */
#define SCOPE_OPEN(memory) (void)(memory)
#define SCOPE_CLOSE(memory) (void)(memory)
#define ROOT(memory, variable) (void)(memory)
#else
#define SCOPE_OPEN(memory) memgc_scope scope = memgc_scope_open(memory)
#define SCOPE_CLOSE(memory) memgc_scope_close(memory, scope)
#define ROOT(memory, variable) memgc_root(memory, &(variable))
#endif
#define SET MEMGC_SET
#define NEW memgc_new_array

static struct memgc_heap *heap;

static inline void on_event(const struct memgc_event *event, void *context)
{
    (void)context;
    if (event->kind == MEMGC_EVENT_PAUSE)
        pauses_add(event->duration_ns);
}

static inline void memory_start(void)
{
    struct memgc_options options = {.size = sizeof options, .listener = on_event};
    if (memgc_heap_create(&options, &heap) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
}

static inline allocator *memory_attach(void)
{
    allocator *mutator;
    if (memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    return mutator;
}

static inline void memory_detach(allocator *mutator)
{
    memgc_detach(mutator);
}

static inline void memory_stop(void)
{
    memgc_heap_destroy(heap);
}
