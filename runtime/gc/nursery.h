/* The nursery: one range of addresses, which mutators take a chunk at a time.
 *
 * The range has a stripe for each worker. A thread takes from its own stripe while that lasts, and
 * so gets memory that is in its own processor's cache, and not in another's.
 *
 * A minor collection comes when the budget is spent. Direct old allocation and outside memory are
 * charged to it too, so that they also drive the collector. Invariant: the old space has reserved
 * room for a copy of every chunk that has been granted.
 *
 * In a conservative heap, segments' headers interrupt the range; see in_place_promotion.h. Offsets
 * into the nursery leave those out.
 */
#ifndef RUNTIME_GC_NURSERY_H
#define RUNTIME_GC_NURSERY_H

#include "runtime/gc/segment.h"

struct memgc_heap;
struct mutator;

/* All are offsets from the stripe's start. */
struct stripe {
    size_t granted_from;
    size_t granted_to;
    size_t touched_to;
};

struct nursery {
    uintptr_t start;
    size_t bytes;
    size_t reach_bytes; /* no value that refers to a young object is further above the start */
    size_t stripe_bytes;
    size_t share_bytes; /* how much of each open stripe is in use until the next pause */
    size_t chunk_bytes;
    size_t in_place_words;
    uint64_t *hits; /* if conservative, a bit for each word; see conservative.c */
    unsigned stripes;
    unsigned open_stripes; /* the first so many are in use until the next pause */

    /* The heap's lock guards the rest. */
    _Alignas(OS_CACHE_LINE_BYTES) size_t granted_bytes;
    size_t touched_bytes;
    size_t budget_words;
    size_t spent_words;
    size_t expected_words; /* to be promoted, if the budget is spent */
};

/* `value` may be any address without a tag or box. */
static inline bool nursery_holds(const struct nursery *nursery, const void *value)
{
    return (uintptr_t)value - WORD_BYTES - nursery->start < nursery->bytes &&
           (uintptr_t)value % WORD_BYTES == 0;
}

static inline word *nursery_address(const struct nursery *nursery, size_t offset)
{
    if (!nursery->hits)
        return (word *)(nursery->start + offset);
    uintptr_t segment = nursery->start + offset / SEGMENT_DATA_BYTES * SEGMENT_BYTES;
    return (word *)(segment + sizeof(struct segment) + offset % SEGMENT_DATA_BYTES);
}

/* The reverse, for a word of a conservative nursery outside the headers. */
static inline size_t nursery_offset(const struct nursery *nursery, const word *address)
{
    return ((uintptr_t)address - nursery->start) / SEGMENT_BYTES * SEGMENT_DATA_BYTES +
           cell_index(address) * WORD_BYTES;
}

/* An object with no fields may have the address at which the nursery ends. The mapping goes on past
 * that, so that no other memory has this address. */
static inline size_t nursery_mapped_bytes(const struct nursery *nursery)
{
    return nursery->hits ? (nursery->bytes + SEGMENT_BYTES - 1) & -(size_t)SEGMENT_BYTES
                         : nursery->bytes + WORD_BYTES;
}

/* Every object in the nursery lies within this much of the start. */
static inline size_t nursery_open_bytes(const struct nursery *nursery)
{
    return nursery->hits ? nursery->bytes : nursery->open_stripes * nursery->stripe_bytes;
}

/* Returns whether the budget is now spent. */
static inline bool nursery_charge(struct nursery *nursery, size_t words)
{
    nursery->spent_words += words;
    return nursery->spent_words >= nursery->budget_words;
}

bool nursery_create(struct memgc_heap *heap);
void nursery_free(struct nursery *nursery);

enum nursery_refill {
    NURSERY_REFILLED,
    NURSERY_FULL,     /* a minor collection would help */
    NURSERY_NO_MEMORY /* it is empty, and the old space can reserve nothing */
};

/* Gives the mutator a zeroed chunk or, if its chunk has in-place objects, the next gap between
 * them, however short. */
enum nursery_refill nursery_refill(struct mutator *self);

/* After a minor collection, takes every chunk back. */
void nursery_empty(struct memgc_heap *heap);

/* Opens a stripe for each worker, and sets the next budget, so that if objects survive and slots
 * are remembered as they just were, each worker has about the work of promoting `wanted_words`. */
void nursery_set_budget(struct memgc_heap *heap, size_t promoted_words, size_t slots,
                        size_t wanted_words);

/* Gives back what an empty nursery took beyond its usual size, and no longer needs. */
void nursery_trim(struct memgc_heap *heap);

/* For a word that has a nursery_offset(). */
bool nursery_has_granted(const struct memgc_heap *heap, const word *address);

/* These visit the chunks that are granted, and the young objects. */
void nursery_each_chunk(const struct memgc_heap *heap, void (*visit)(word *chunk, void *context),
                        void *context);
void nursery_each_in_chunk(const struct memgc_heap *heap, word *chunk,
                           void (*visit)(void *object, void *context), void *context);
void nursery_each_object(const struct memgc_heap *heap, void (*visit)(void *object, void *context),
                         void *context);

#endif
