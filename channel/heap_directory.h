/* What a search from outside needs to know of memgc's library in a process. The library keeps it in
 * its own memory, and the channel has its address. Its members are addresses there too. */
#ifndef CHANNEL_HEAP_DIRECTORY_H
#define CHANNEL_HEAP_DIRECTORY_H

#include "trace/allocators.h"

#include <stdint.h>

/* A table of live samples. Each shard has a `struct word_table` from rotated addresses to tokens.
 */
struct sample_table {
    uint64_t start, bytes;
    uint64_t first_shard, shard_bytes, shard_count;
    uint64_t key_rotation; /* to the right, in bits */
};

/* All zeros for an allocator whose adapter does not describe its heap. */
struct heap_entry {
    struct sample_table samples;
    uint64_t function; /* the malloc() that the adapter passes calls on to, or 0 */
};

struct heap_directory {
    uint64_t self; /* set last */
    struct heap_entry heaps[ALLOCATOR_COUNT];
};

/* The values of a channel's `last_snapshot`. */
enum { LAST_SNAPSHOT_NONE, LAST_SNAPSHOT_WANTED, LAST_SNAPSHOT_AWAITED };

/* What the two sides of a channel tell each other for snapshots. */
struct snapshot_terms {
    /* The process's: the addresses that its directory, and `last_snapshot`, have there. */
    _Atomic uint64_t directory, last_snapshot_address;
    /* The recorder's, before its welcome: the process that Yama must allow to trace this one, or 0.
     */
    _Atomic int32_t tracer;
    /* A futex. The recorder sets WANTED, an exiting process sets AWAITED and sleeps, and the
     * recorder or its searcher wakes it once the memory has been copied. */
    _Atomic uint32_t last_snapshot;
};

#endif
