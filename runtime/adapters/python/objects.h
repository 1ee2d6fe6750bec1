/* Samples the blocks of Python's own allocator, by standing in front of it.
 *
 * The allocator hands some requests on to malloc, and which ones depends on its kind and on a
 * block's past. Those are the malloc adapter's to count, so a block is reported here only if malloc
 * was not called for it.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_OBJECTS_H
#define RUNTIME_ADAPTERS_PYTHON_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>

/* Called once, before the rest. `poll_phase` is called before a sample or an arena is taken, and
 * for as long as it returns true, after every kilobyte or so of small blocks too. `with_gil`
 * follows it, but for arenas. So it runs in every thread and interpreter that allocates. */
void python_objects_prepare(bool (*poll_phase)(void), void (*with_gil)(void));
void python_objects_after_fork(void);

/* Keeps arenas from counting as mappings. Unlike the allocators' wrappers, this one survives
 * the interpreter's start-up. */
void python_arenas_wrap(void);
void python_arenas_unwrap(void);

/* Returns false if another hook is there first, whose removal would remove ours too. Neither
 * needs the GIL. A wrapper that another hook has covered stays, and samples nothing. */
bool python_objects_wrap(void);
void python_objects_unwrap(void);

bool python_objects_are_sampled(void);
/* Whether the allocator that was wrapped is mimalloc, which has no arenas. */
bool python_objects_use_mimalloc(void);

/* What has been asked for so far; it lags by a sample's gap for each other thread. */
uint64_t python_objects_allocated_words(void);
uint64_t python_arenas_words(void);

#endif
