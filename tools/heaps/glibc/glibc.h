/* Finds the blocks of glibc's malloc, versions 2.35 to 2.43, without its symbols.
 *
 * An arena's memory is a run of chunks, each of which begins with its size. Large blocks have a
 * mapping each, and no list leads to those. Every size is checked on the way, and the sums are
 * checked against malloc's own counters and its lists of free chunks.
 *
 * dlmopen() loads further copies of libc. Nothing tells whose a mapping is, so all are walked as
 * one.
 */
#ifndef TOOLS_HEAPS_GLIBC_GLIBC_H
#define TOOLS_HEAPS_GLIBC_GLIBC_H

#include "tools/heaps/heap.h"

/* A chunk's header is two words. The first belongs to the block before it, and the second holds its
 * size and these flags. */
enum { CHUNK_HEADER_BYTES = 16, CHUNK_LEAST_BYTES = 32 };
enum { PREVIOUS_IN_USE = 1, IS_MAPPED = 2, CHUNK_FLAGS = 7 };

struct glibc_arena {
    const struct module *libc; /* if it is a main arena, the copy of libc that has it; else NULL */
    uint64_t address, bytes;   /* of its struct malloc_state */
    uint64_t top;              /* the chunk at the end, which is always free */
    uint64_t system_bytes;
    bool is_contiguous;
};

/* Of the blocks that have a mapping each. */
struct mapped_total {
    uint64_t count, bytes;
};

struct glibc_heap {
    /* Of the `struct heap`. */
    struct target *target;
    struct process_layout *layout;
    struct block_index *blocks;
    struct spans *own;

    struct glibc_arena *arenas; /* of every copy of libc */
    size_t arena_count, arena_capacity;
    bool has_fast_bins;
    struct {
        uint64_t arena_bytes, free_bytes;
        struct mapped_total mapped;
    } found;
    struct mapped_total counted; /* by malloc */
};

/* These add blocks. The first returns NULL, or a new string that says what is corrupted. */
char *glibc_walk_arenas(struct glibc_heap *heap);
void glibc_find_mapped_chunks(struct glibc_heap *heap);

/* Where the anonymous memory that holds an address comes to an end, or some place past `enough`. */
uint64_t glibc_anonymous_end(const struct target *target, uint64_t address, uint64_t enough);
/* Calls `look` for each page of anonymous memory that has been written and has no owner yet. That
 * returns the address up to which it has taken the memory, or 0. */
void glibc_look_at_pages(struct glibc_heap *heap, void *context,
                         uint64_t (*look)(struct glibc_heap *heap, uint64_t page, void *context));

#endif
