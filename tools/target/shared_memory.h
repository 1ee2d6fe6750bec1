/* The shared mappings of a running process, which may hold its only pointers to some blocks.
 *
 * They go on changing after a fork, so they are saved while the program is stopped. They can be far
 * larger than the heap, and seldom point into one process, so a large one is first looked through
 * while the program runs. Pages that the process does not have in memory are read from the file:
 * to fault them in would make it grow, and would fill the file's holes.
 */
#ifndef TOOLS_TARGET_SHARED_MEMORY_H
#define TOOLS_TARGET_SHARED_MEMORY_H

#include "tools/target/live_memory.h"
#include "tools/target/target.h"

/* Set the first group, and zero the rest. */
struct shared_memory {
    struct target *target;            /* which is given a doubt for what cannot be saved */
    const struct live_memory *memory; /* the program's */
    struct spans anonymous;           /* its private memory, in order */

    struct shared_area *areas;
    size_t count, capacity;
    uint64_t saved_bytes;    /* that shared_memory_save() is expected to give */
    uint64_t unmapped_bytes; /* that were looked through, beyond what was in memory */
};

/* Takes an area of smaps, while the program runs. Returns whether any of it is to be saved. */
bool shared_memory_add(struct shared_memory *shared, const struct area *area);

/* Calls `save` with each piece, and a copy of it that free() frees. */
void shared_memory_save(struct shared_memory *shared, void *context,
                        void (*save)(void *context, struct span piece, char *bytes));

void shared_memory_free(struct shared_memory *shared);

#endif
