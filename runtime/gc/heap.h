/* A heap and its mutators: the state that the collector's modules share.
 *
 * Shared state changes in two ways only. A running mutator holds `lock`. The leader of a pause
 * needs no lock, because no mutator runs. What only pauses change, running mutators read freely.
 */
#ifndef RUNTIME_GC_HEAP_H
#define RUNTIME_GC_HEAP_H

#include "runtime/gc/c_stack.h"
#include "runtime/gc/finalizer.h"
#include "runtime/gc/identity.h"
#include "runtime/gc/major.h"
#include "runtime/gc/nursery.h"
#include "runtime/gc/object_watch.h"
#include "runtime/gc/observer.h"
#include "runtime/gc/options.h"
#include "runtime/gc/pace.h"
#include "runtime/gc/roots.h"
#include "runtime/gc/space.h"
#include "runtime/gc/traced.h"
#include "runtime/gc/weak.h"
#include "runtime/gc/work_sharing.h"
#include "runtime/gc/world.h"

/* One allocation holds up to three values (see mutator_hold()), and three allocations can nest: the
 * program's, a finaliser's inside that, and a profile callback's inside that. */
enum { MUTATOR_MAX_HELD = 9 };

/* Four times what an 8 MiB C stack can hold. Only the pages in use cost memory. */
enum { MUTATOR_MAX_LOCALS = 4 << 20 };

/* A thread's state in one heap. The thread owns it while it runs; in a pause, the leader does. */
struct mutator {
    struct memgc_mutator inline_part;
    struct memgc_heap *heap;
    struct mutator *next, **back; /* the heap's lock guards these and the next two */
    bool dormant;                 /* which of the heap's two lists it is on */
    bool queued;                  /* for a turn to run; see world.h */
    pthread_t thread;

    unsigned stripe; /* of the nursery, modulo the number that are open */
    uintptr_t chunk_end;
    uintptr_t gaps_end;       /* the chunk's true end, if an in-place object cuts it short */
    uintptr_t counted_to;     /* allocation up to here has been counted */
    uint64_t gap_words;       /* from there to the next sample */
    size_t poll_words;        /* the most between two safepoints; 0 makes each poll one */
    size_t unreported_words;  /* counted, but not yet in the heap's statistics */
    atomic_bool interrupted;  /* any thread; see mutator_interrupt() */
    const char *wanted_cause; /* of a collection that this thread asks for */
    bool blocked;
    bool ending;
    unsigned postponed;

    void **locals;             /* addresses of rooted variables, up to inline_part.roots_top_ */
    struct memgc_stack *stack; /* of the coroutine that is running, which has roots_top_ instead */
    void **locals_top;         /* the thread's own roots_top_, while a coroutine runs */
    struct word_stack remembered; /* slots outside the nursery that may point into it */
    struct word_table changed;    /* old objects that may do so with any slot; see traced.h */
    struct word_stack grey;       /* objects that the barrier has marked */
    size_t marking_stores;        /* not yet charged to the nursery */
    atomic_bool roots_claimed;    /* by a worker of the current minor collection */

    struct c_stack c_stack;

    void *held[MUTATOR_MAX_HELD]; /* see mutator_hold() */
    unsigned held_count;

    struct finalizer_thread finalizers;
    struct thread_observer *observer;
    bool callback_due, in_callback; /* of a profile */
};

/* What a thread needs to take part in a collection. The first worker is the leader's. Between
 * pauses, objects that are born old are allocated from its runs. */
struct worker {
    _Alignas(OS_CACHE_LINE_BYTES) struct cell_runs runs;
    struct word_stack grey;
    struct mutator *mutator; /* of the thread that has it in this pause */
    struct stripe stripe;    /* the nursery's of the same number; the heap's lock guards it */
};

struct memgc_heap {
    struct memgc_heap *next; /* the registry's */
    struct options options;
    struct values values;
    pthread_key_t thread_key;
    struct major major;
    enum mark_step mark_step;
    struct pace pace;
    struct nursery nursery;

    _Alignas(OS_CACHE_LINE_BYTES) pthread_mutex_t lock;
    struct mutator *mutators;          /* that may have run since the last minor collection */
    struct mutator *dormant_mutators;  /* the others: they hold nothing young or grey */
    struct word_stack remembered;      /* by mutators that have gone */
    struct word_table changed;         /* likewise */
    atomic_bool remembered_overflowed; /* a slot was lost for want of memory */
    atomic_bool remembered_any;        /* since the last minor collection */
    struct memgc_stats stats;
    struct space space;
    struct heap_roots roots;
    struct weaks weaks;
    struct object_watches watches;
    struct identities identities;
    struct finalizers finalizers;
    struct slab externals;
    struct heap_observer *observer;

    struct world world;
    struct work_sharing sharing;
    struct worker workers[];
};

static inline struct mutator *mutator_of(struct memgc_mutator *inline_part)
{
    return (struct mutator *)inline_part;
}

static inline void heap_lock(struct memgc_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
}

static inline void heap_unlock(struct memgc_heap *heap)
{
    pthread_mutex_unlock(&heap->lock);
}

/* Whether an object in the nursery is old all the same; see in_place_promotion.h. */
static inline bool heap_is_in_place(const struct memgc_heap *heap, const void *object)
{
    return __builtin_expect(heap->nursery.in_place_words != 0, 0) &&
           cell_test(cell_of(object), space_live_bitmap(&heap->space));
}

static inline bool heap_is_young(const struct memgc_heap *heap, const void *value)
{
    return nursery_holds(&heap->nursery, value) && !heap_is_in_place(heap, value);
}

/* Whether an aligned address below 2^48 belongs to the heap. Unless the options allow references to
 * outside memory, every address is taken to. */
ALWAYS_INLINE bool heap_covers(const struct memgc_heap *heap, const void *object)
{
    return !heap->values.outside || nursery_holds(&heap->nursery, object) ||
           segment_map_covers(heap->space.granules.map, object);
}

/* The object that a slot's value refers to, or NULL if it refers to none of this heap. */
ALWAYS_INLINE void *heap_object_of(const struct memgc_heap *heap, const void *value)
{
    if (heap->values.plain)
        return is_object(value) ? (void *)value : NULL;
    void *object = values_address(&heap->values, value);
    return object && heap_covers(heap, object) ? object : NULL;
}

/* The same, but NULL for a young object too. */
ALWAYS_INLINE void *heap_old_object_of(const struct memgc_heap *heap, const void *value)
{
    void *object = heap_object_of(heap, value);
    return object && !heap_is_young(heap, object) ? object : NULL;
}

ALWAYS_INLINE bool heap_holds_young(const struct memgc_heap *heap, const void *value)
{
    return heap_is_young(heap, heap->values.plain ? value : values_address(&heap->values, value));
}

/* The least size of an old cell for an object of `words` that is now at `object`, or is new if that
 * is NULL. Sizes beyond the classes have a span each, and are aligned as they are. */
static inline size_t heap_cell_words(const struct memgc_heap *heap, size_t words,
                                     const void *object)
{
    bool aligned = heap->values.aligned && (uintptr_t)object % 16 == 0 && words < CLASS_MAX_WORDS;
    return aligned ? words + words % 2 : words;
}

/* Aborts with a message unless `object`, an argument of `function`, can be an object's address. */
void heap_check_object(const struct memgc_heap *heap, const void *object, const char *function);

static inline size_t heap_words(const struct memgc_heap *heap)
{
    return (heap->space.granules.held_bytes + heap->nursery.touched_bytes) / WORD_BYTES;
}

/* How much more the old space may grow under the heap's limit. */
size_t heap_room_bytes(const struct memgc_heap *heap);

/* In a pause: records how far each worker has allocated, which a walk of the old space needs. */
void heap_publish_runs(struct memgc_heap *heap);

/* In a pause: visits the old space and the in-place objects. */
void heap_each_old_object(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                          void *context);

/* Sets the text of memgc_error(), and returns -error. */
__attribute__((format(printf, 2, 3))) int heap_fail(int error, const char *format, ...);

#endif
