/* All that the search needs from a kind of heap. docs/architecture.md says how to add one. */
#ifndef TOOLS_HEAPS_HEAP_H
#define TOOLS_HEAPS_HEAP_H

#include "tools/heaps/block_index.h"
#include "tools/heaps/root_set.h"
#include "trace/allocators.h"

/* All blocks of one allocator in a target. A process may have several mallocs whose blocks point to
 * each other, so each walker that is present adds to the same heap. Set the first group of members,
 * and zero the rest. */
struct heap {
    struct process_layout *layout;
    uint64_t function; /* from the process's heap directory; 0 unless the process is recorded */

    /* The walkers' results. */
    bool is_found;     /* a walker was present */
    bool is_collected; /* what no root reaches is garbage */
    struct block_index blocks;
    struct spans own; /* the allocators' memory and tables, which are no roots */
    struct root_set roots;
    const char *unreached_path; /* if blocks that no root reaches may be alive, why; or NULL */
};

struct heap_walker {
    const char *name;
    enum allocator allocator; /* whose blocks it finds */
    unsigned grain_bytes;     /* see struct block_index */

    /* Whether the target has such a heap. Nothing but the target and its layout need be there. */
    bool (*is_present)(const struct heap *heap);

    /* Adds to `blocks` and `own`, and checks what it found against the allocator's own totals.
     * Returns NULL, or a new string that tells the user why the heap cannot be searched. */
    char *(*walk)(struct heap *heap);

    /* It adds the roots too, as a collector defines them. Otherwise they are all memory that no
     * walker owns. */
    bool adds_roots;
};

#define HEAP(name) extern const struct heap_walker name##_walker;
#include "tools/heaps/heaps.def"
#undef HEAP

/* Runs each of the allocator's walkers that is present, and finds the roots. Returns NULL, or a new
 * string that says why the heap cannot be searched. */
char *heap_walk(struct heap *heap, enum allocator allocator);

/* A new string that says that `function` is of an allocator which has no walker. */
char *heap_lacks_walker(const struct heap *heap, enum allocator allocator);

void heap_free(struct heap *heap);

/* For walkers: the message for a total that the allocator, `who`, counts differently; or NULL. */
char *heap_compare_total(const char *what, uint64_t found, const char *who, uint64_t counted);

/* For walkers: marks as free the blocks that are linked through their first words, and adds their
 * number to *length. Returns the message for a list of `who`'s that breaks off; or NULL. */
char *heap_free_list(struct heap *heap, const char *who, uint64_t first, uint64_t *length);

/* For walkers: a thread that is inside malloc or free may know a large block only by the
 * allocator's record of it. This keeps such blocks alive. `block_of` gives the address of the large
 * block whose record a word points to, or 0. */
void heap_keep_changing_blocks(struct heap *heap,
                               uint64_t (*block_of)(const void *context, uint64_t word),
                               const void *context);

/* For walkers: the allocator of the module whose data has this address is not left unsearched. */
void heap_note_walked(struct heap *heap, uint64_t address);

#endif
