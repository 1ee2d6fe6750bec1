/* The table of allocators.def, for sources, the encoder and the analysis alike. */
#ifndef TRACE_ALLOCATORS_H
#define TRACE_ALLOCATORS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* How an allocator's blocks die. Traces hold these numbers. */
enum block_death {
    DEATH_UNSTATED,
    DEATH_FREED,        /* at the moment when the program lets go of them */
    DEATH_COLLECTED,    /* at some later collection, so a block that has not died may be garbage */
    DEATH_GENERATIONAL, /* likewise, but the trace shows which generation each block is in */
};

enum allocator {
    ALLOCATOR_UNKNOWN,
#define ALLOCATOR(name, ...) ALLOCATOR_##name,
#include "trace/allocators.def"
#undef ALLOCATOR
    ALLOCATOR_COUNT
};

struct allocator_traits {
    const char *name;
    enum block_death death;
    uint64_t snapshot_heap;
};

/* A number that is no allocator's gives ALLOCATOR_UNKNOWN's traits. */
static inline const struct allocator_traits *allocator_traits(unsigned allocator)
{
    static const struct allocator_traits table[ALLOCATOR_COUNT] = {
        {.name = ""},
#define ALLOCATOR(name, ...) {__VA_ARGS__},
#include "trace/allocators.def"
#undef ALLOCATOR
    };
    return &table[allocator < ALLOCATOR_COUNT ? allocator : ALLOCATOR_UNKNOWN];
}

static inline enum allocator allocator_named(const char *name)
{
    enum allocator allocator = ALLOCATOR_COUNT - 1;
    while (allocator && strcmp(allocator_traits(allocator)->name, name) != 0)
        allocator--;
    return allocator;
}

/* ALLOCATOR_UNKNOWN for a heap of libmemgc, which numbers its own snapshots. */
static inline enum allocator allocator_of_snapshot(uint64_t heap)
{
    enum allocator allocator = heap ? ALLOCATOR_COUNT - 1 : ALLOCATOR_UNKNOWN;
    while (allocator && allocator_traits(allocator)->snapshot_heap != heap)
        allocator--;
    return allocator;
}

/* Whether a block that this heap's snapshot does not reach is lost, and not merely garbage. */
static inline bool snapshot_finds_losses(uint64_t heap)
{
    return allocator_traits(allocator_of_snapshot(heap))->death == DEATH_FREED;
}

#endif
