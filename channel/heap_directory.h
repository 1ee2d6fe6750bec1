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

enum { SPARE_STACK_BYTES = 32 * 1024 };

/* All zeros for an allocator whose adapter does not describe its heap. */
struct heap_entry {
    struct sample_table samples;
    /* For the heap's walker: the malloc() that the adapter passes calls on to, or the function that
     * fills in a `struct libgc_listing`. */
    uint64_t function;
};

struct heap_directory {
    uint64_t self;        /* set last */
    uint64_t spare_stack; /* the top of a stack for the forked copy; the program never touches it */
    struct heap_entry heaps[ALLOCATOR_COUNT];
};

/* Blocks of one size and kind, side by side from the start of a page. */
struct libgc_blocks {
    uint64_t start, block_bytes;
    uint32_t count;
    uint8_t is_leaf; /* libgc does not look into them */
    uint8_t is_root; /* it never frees them */
};

enum { LIBGC_LISTING_RUNS = 256 };

struct libgc_listing {
    uint64_t next, end;  /* what is left to look at; the function advances `next` */
    uint64_t used_bytes; /* by libgc's own count, in whole pages */
    uint64_t libgc;      /* an address in it */
    uint32_t has_hidden_roots;
    uint32_t run_count;
    struct libgc_blocks runs[LIBGC_LISTING_RUNS];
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
