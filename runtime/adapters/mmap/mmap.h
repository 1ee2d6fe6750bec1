/* The adapter for the program's own anonymous mappings. It starts at its first call.
 *
 * What a thread maps inside the producer's guard is left out. So another adapter can keep a
 * runtime's arenas out by their caller, through the function below, or by wrapping the runtime's
 * source of arenas in the guard.
 */
#ifndef RUNTIME_ADAPTERS_MMAP_MMAP_H
#define RUNTIME_ADAPTERS_MMAP_MMAP_H

#include <stdbool.h>

/* Whoever links the adapters defines this. It says whether a call that returns to `caller` maps
 * memory whose blocks another adapter counts. It may be asked before any constructor has run. */
bool mmap_is_for_blocks(const void *caller);

#endif
