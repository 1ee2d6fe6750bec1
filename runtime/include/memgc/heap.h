/* Heaps: their options, their statistics, and collection on demand. */
#ifndef MEMGC_HEAP_H
#define MEMGC_HEAP_H

#include <memgc/api.h>

#include <stddef.h>
#include <stdint.h>

struct memgc_heap;
struct memgc_mutator;

/* A word is 8 bytes, and counts of words include each object's one-word header. */
struct memgc_stats {
    size_t size; /* sizeof(struct memgc_stats) */
    uint64_t allocated_words;
    uint64_t recent_words; /* the part of those allocated since the last minor collection */
    uint64_t promoted_words;
    uint64_t freed_words;    /* by major collections */
    uint64_t live_words;     /* as of the last major collection */
    uint64_t heap_words;     /* memory that the heap holds now, free or not */
    uint64_t external_bytes; /* declared for objects that are not yet found dead */
    uint64_t minor_collections;
    uint64_t major_collections;
    uint64_t major_slices;
    uint64_t pauses;
    uint64_t pause_total_ns;
    uint64_t pause_longest_ns;
    uint64_t lost_samples; /* for want of memory to track them */
};

enum memgc_event_kind {
    MEMGC_EVENT_MINOR, /* a minor collection ended */
    MEMGC_EVENT_SLICE, /* a slice of a major collection ended */
    MEMGC_EVENT_MAJOR, /* a major collection ended; its duration is the sum of its slices' */
    MEMGC_EVENT_PAUSE  /* the threads, which were stopped for the above, are about to go on */
};

struct memgc_event {
    enum memgc_event_kind kind;
    const char *cause;
    uint64_t duration_ns;
    const struct memgc_stats *stats;
};

enum {
    MEMGC_VERIFY = 1 << 0,       /* check the whole heap at each collection */
    MEMGC_STRESS = 1 << 1,       /* collect at each allocation, and poison what is freed */
    MEMGC_CONSERVATIVE = 1 << 2, /* what C stacks and registers point into stays alive, in place */
    MEMGC_COMPACT = 1 << 3       /* a full collection may move old objects that are not pinned */
};

/* Flags that say what a heap's objects and references are like; see memgc-hosting(3). */
enum {
    MEMGC_OUTSIDE_REFS = 1 << 4, /* a reference may point outside the heap, and is left alone */
    MEMGC_ONLY_BOXED = 1 << 5,   /* an address with no box is not a reference */
    MEMGC_ALIGN_16 = 1 << 6      /* allows memgc_new_aligned(), and aligns pinned objects too */
};

/* A zero stands for the default. The environment variable beside a member overrides it. */
struct memgc_options {
    size_t size;             /* sizeof(struct memgc_options) */
    size_t nursery_bytes;    /* MEMGC_NURSERY: for each thread that runs; 4 to 8 MiB */
    size_t limit_bytes;      /* MEMGC_LIMIT: none */
    unsigned growth_percent; /* MEMGC_GROWTH: room beyond the live data; 50 */
    unsigned workers;        /* MEMGC_WORKERS: threads that collect at once; one a processor */
    uint64_t flags;          /* each has a variable of its name */
    /* Runs while every thread is stopped, so it must be brief and must not use the heap. */
    void (*listener)(const struct memgc_event *event, void *context);
    void *listener_context;
    /* NaN-boxing: a word with (word & box_mask) == box_tag has an address in its low 48 bits. Any
     * other word with one of its top 16 bits set is then an immediate. */
    uint64_t box_mask, box_tag;
    /* Bit n says that a word whose low three bits are n is a reference. The default is 1. */
    uint64_t pointer_tags;
};

/* Creates a heap. `options` may be NULL.
 * Returns 0, -EINVAL or -ENOMEM; on failure *out is untouched and memgc_error() says why.
 * Threads: any.
 */
MEMGC_API_ int memgc_heap_create(const struct memgc_options *options, struct memgc_heap **out);

/* Frees a heap with all its objects, handles and profiles, and runs no finaliser or callback.
 * Every thread but the caller must have detached. `heap` may be NULL.
 */
MEMGC_API_ void memgc_heap_destroy(struct memgc_heap *heap);

/* Says why the calling thread's last memgc_heap_create() or memgc_attach() failed. */
MEMGC_API_ const char *memgc_error(void);

enum memgc_collection {
    MEMGC_MINOR, /* empties the nursery */
    MEMGC_SLICE, /* also does a slice of a major collection, which it starts if need be */
    MEMGC_FULL   /* frees everything that is unreachable, and gives spare memory back */
};

/* Collects, then runs the finalisers and callbacks that this made due.
 * Collects: yes.
 */
MEMGC_API_ void memgc_collect(struct memgc_mutator *mutator, enum memgc_collection collection);

/* Fills in `stats`, whose `size` the caller has set. The latest allocations of other running
 * threads, up to 32 KiB for each, are not yet counted.
 * Collects: no.
 */
MEMGC_API_ void memgc_get_stats(struct memgc_mutator *mutator, struct memgc_stats *stats);

/* Checks every reference in the heap and its roots, and aborts with a message at a bad one.
 * Collects: yes.
 */
MEMGC_API_ void memgc_verify(struct memgc_mutator *mutator);

#endif
