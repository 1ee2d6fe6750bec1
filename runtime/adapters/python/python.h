/* The adapter for CPython 3.11 to 3.14: frames, small objects and collections.
 *
 * It can start before the interpreter does or while that runs, and can stop and start again. None
 * of these functions needs the GIL, and all keep errno. Their callers exclude each other. The part
 * that watches collections comes and goes when the main thread next runs Python code.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_PYTHON_H
#define RUNTIME_ADAPTERS_PYTHON_PYTHON_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* Tells whether the calling thread has come through the malloc adapter since it made a mark. */
struct malloc_witness {
    uint64_t (*begin)(void);
    bool (*saw_call)(uint64_t mark);
};

/* Looks for an interpreter among the loaded modules. It does nothing if MEMGC_PYTHON is 0. */
void python_start(const struct malloc_witness *witness);
void python_stop(void);

/* Offers a module that was loaded later. */
void python_meet(const struct link_map *module);

/* Whether a call of mmap() that returns to `caller` is for blocks that are sampled here. */
bool python_holds_heap(const void *caller);

#endif
