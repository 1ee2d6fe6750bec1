/* What an allocator or runtime implements to be recorded in an unmodified program.
 *
 * Each folder here defines one `struct adapter`, and has a row in adapters.def. No adapter includes
 * another's files: what one needs to know of the others it asks through the table.
 *
 * A file with a provider of its own must define SDT_PROVIDER before it includes this.
 */
#ifndef RUNTIME_ADAPTERS_ADAPTER_H
#define RUNTIME_ADAPTERS_ADAPTER_H

#include "channel/adapter_switches.h"
#include "channel/heap_directory.h"
#include "runtime/loader/exports.h"
#include "runtime/producer/producer.h"
#include "runtime/source/budget.h"
#include "runtime/source/live_samples.h"

/* Any member may be NULL. */
struct adapter {
    /* Before each module's constructors, so perhaps many times and before all the rest. */
    void (*before_constructors)(void);
    /* Once, from this library's constructor. exports_came_late() says whether it was attached. */
    void (*init)(void);
    /* The program's calls are about to reach this library: after init() if that was preloaded, and
     * else at each attach. An adapter that is turned off is not started, and must then do nothing.
     */
    void (*start)(void);
    /* After a detach, the calls no longer reach it. No module comes or goes during these two. */
    void (*stop)(void);
    /* A trace has begun in a process that was running already. */
    void (*recording_began)(void);
    /* For each module that dlopen() brings, before its constructors and under the loader's lock. */
    void (*module_loaded)(const struct link_map *module);
    /* As in memgc_producer_watch_forks() and memgc_producer_watch_usage(). */
    void (*after_fork)(void);
    void (*poll)(void);

    /* Whether a call of malloc(), or of mmap(), that returns to `caller` gets memory whose blocks
     * this adapter samples, so that it is not counted twice. Either may be asked before init(). */
    bool (*owns_malloc_call)(const void *caller);
    bool (*owns_mmap_call)(const void *caller);

    /* Once, on attaching: gives entries_add() the functions whose calls it wants. */
    void (*list_entries)(void);
    /* After the imports of a module with RTLD_DEEPBIND were rewritten: warns of calls unseen. */
    void (*check_imports)(const struct link_map *module);

    /* Fills in its allocator's entry, for snapshots. */
    void (*describe_heap)(struct heap_entry heaps[static ALLOCATOR_COUNT]);
};

#define ADAPTER(name) extern HIDDEN const struct adapter name##_adapter;
#define OPTIONAL_ADAPTER(name, ...) ADAPTER(name)
#include "runtime/adapters/adapters.def"

extern HIDDEN const struct adapter *const adapter_table[ADAPTER_COUNT];

/* Calls a member of each adapter that has it, in the table's order. */
#define ADAPTERS_CALL(member, ...)                             \
    do {                                                       \
        for (size_t each_ = 0; each_ < ADAPTER_COUNT; each_++) \
            if (adapter_table[each_]->member)                  \
                adapter_table[each_]->member(__VA_ARGS__);     \
    } while (0)

/* Whether a member of any adapter returns true. */
#define ADAPTERS_ANY(member, ...)                                                             \
    ({                                                                                        \
        bool any_ = false;                                                                    \
        for (size_t each_ = 0; !any_ && each_ < ADAPTER_COUNT; each_++)                       \
            any_ = adapter_table[each_]->member && adapter_table[each_]->member(__VA_ARGS__); \
        any_;                                                                                 \
    })

/* Starts an adapter's table, whose deaths go to the probes and the sink. */
void adapter_start_samples(struct live_samples *table, unsigned shard_bits);
struct heap_entry adapter_heap_entry(const struct live_samples *table, uintptr_t function);

/* As memgc_producer_notice(), after a module's name and a space. */
void adapter_warn_of(const struct link_map *module, const char *text);

/* The malloc adapter's, and changed by every call that it sees. So an allocator that is built on
 * malloc() can tell whether a block came from there, and has been counted. */
extern HIDDEN THREAD_LOCAL struct malloc_thread {
    struct budget budget;
    uintptr_t last_block; /* of the slow path; inverted, or a leak checker would find it here */
} malloc_thread;

static inline uint64_t malloc_mark(void)
{
    malloc_thread.last_block = 0;
    return malloc_thread.budget.bytes;
}

static inline bool malloc_was_called_since(uint64_t mark)
{
    return malloc_thread.budget.bytes != mark || malloc_thread.last_block != 0;
}

#endif
