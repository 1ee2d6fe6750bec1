/* Keeps Python's free lists empty, so that every object is born and dies in its allocator.
 *
 * Python keeps dead dicts, tuples, floats and others, and uses them again. A line that leaks them
 * drains such a list and a line that makes temporaries fills it, so the allocator would see the
 * wrong one. A list is *closed* when it is empty and Python adds nothing to it. For most, a count
 * that Python never reaches does that. Before 3.14 some have no such count, and are emptied after
 * each death by a wrapper of their type's tp_dealloc.
 *
 * Each interpreter has its own lists. Callers hold its GIL, except where noted.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_FREE_LISTS_H
#define RUNTIME_ADAPTERS_PYTHON_FREE_LISTS_H

#include <stdatomic.h>
#include <stdbool.h>

/* Both may be repeated, and may be called inside the allocator. A full collection can open lists
 * again. Closing costs little if they are closed, and fails if they cannot be found. */
bool python_free_lists_close(char *interpreter);
void python_free_lists_open(char *interpreter);

/* Takes out the wrappers of tp_dealloc, which all interpreters share. Needs no GIL. */
void python_free_lists_unwrap(void);

/* Before 3.13, a dict that grows or is cleared puts its table of keys on a list, and no wrapper
 * runs. So the allocator calls python_free_keys_empty() whenever this points to anything but 0. */
extern __attribute__((visibility("hidden"))) const int *_Atomic python_free_keys_count;
void python_free_keys_empty(void);

#endif
