/* What the adapters inside the preloaded library get from the producer, beyond runtime/sink.h.
 *
 * Every function may be called from any thread, before constructors have run and from inside the
 * loader. None allocates, takes a lock of libc or changes errno.
 */
#ifndef RUNTIME_PRODUCER_PRODUCER_H
#define RUNTIME_PRODUCER_PRODUCER_H

#include "base/scopes.h"
#include "base/thread_local.h"
#include "runtime/sink.h"

extern THREAD_LOCAL bool memgc_producer_inside;

/* The guard against re-entry. While a thread is inside memgc, what it allocates is memgc's own and
 * must not be sampled; deaths are still reported. Returns false, and is then not to be followed by
 * producer_leave(), if the thread is inside already. The sink may be called inside or outside. */
static inline bool producer_enter(void)
{
    if (memgc_producer_inside)
        return false;
    memgc_producer_inside = true;
    return true;
}

static inline void producer_leave(void)
{
    memgc_producer_inside = false;
}

static inline void producer_leave_if(const bool *entered)
{
    if (*entered)
        producer_leave();
}

/* Puts the rest of the block inside the guard, whether or not the thread is inside already. */
#define PRODUCER_GUARD AT_SCOPE_END(producer_leave_if) const bool entered = producer_enter()

/* For a function that stands between the program and one that it means to call. The sanitizers
 * follow frame pointers, and their stacks would end at a frame that has none. */
#define KEEP_FRAME_POINTER() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

enum {
    PRODUCER_MAX_DEPTH = 1024, /* entries of a stack; the innermost are kept */
    PRODUCER_MAX_INLINED = 16,
};

struct producer_frame {
    const char *function; /* either name may be NULL */
    const char *file;
    uint32_t line;
    uint32_t first_column;
    uint32_t last_column;
};

/* Either `count` frames, the innermost inlined one first, or else a return address to look up in
 * the program's symbols. */
struct producer_location {
    size_t count;
    struct producer_frame frames[PRODUCER_MAX_INLINED];
    const void *address;
};

/* A stack that an adapter has captured for itself. */
struct producer_stack {
    /* Innermost first. A key is below 2^62, and means one location for the life of the process. */
    const uintptr_t *keys;
    size_t depth;
    bool cut; /* outer entries are missing */
    /* Fills in a zeroed `location`. It is asked about once for each key in each trace. Its strings
     * are copied before it is called again on this thread. */
    void (*describe)(uintptr_t key, struct producer_location *location);
};

/* The sink's allocate(), with `stack` in the place of block->caller. */
sink_token memgc_producer_allocate_at(const struct sink_block *block,
                                      const struct producer_stack *stack);

/* Has `memgc record` print one line as a warning, and keep it in the trace. It prints equal lines
 * from several processes once. The text is in lower case, with no full stop or newline. */
void memgc_producer_notice(const char *text);

/* Keeps a fact in the present trace, under a key of trace/facts.h. `text` may be NULL. */
void memgc_producer_fact(const char *key, uint64_t number, const char *text);

/* These two register a callback for good. There may be any number. */

/* `forked` runs in each child once that has its own trace, or none, and before the watchers of the
 * rate, which are called after every fork. Every token from before is then void. */
void memgc_producer_watch_forks(void (*forked)(void));
/* `poll` runs inside the guard: from the sink's allocate(), a few times a second at most and less
 * often if it is slow, and at exit. */
void memgc_producer_watch_usage(void (*poll)(void));

/* Counts memory that an adapter has touched for its own tables, or with a negative number has given
 * back, so that a report can tell it from the program's. */
void memgc_producer_count_own(int64_t bytes);

#endif
