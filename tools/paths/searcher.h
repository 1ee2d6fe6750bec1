/* The searcher is a process that takes snapshots of a program's heaps. It is not a thread of the
 * recorder, so that the recorder keeps draining, and survives if a corrupted heap crashes the
 * search. It writes its findings on its standard output. */
#ifndef TOOLS_PATHS_SEARCHER_H
#define TOOLS_PATHS_SEARCHER_H

#include "trace/allocators.h"

/* `memgc --search-heaps PID DIRECTORY EXIT_GATE DEBUGINFOD THROUGH_FILE`, each a number. The two
 * addresses are of the process's `struct heap_directory`, and of a word to clear once it is
 * stopped. Both are 0 for a process that is not being recorded, into which nothing is loaded.
 *
 * `memgc --search-heaps CORE DEBUGINFOD` reads the core file at that path. */
#define SEARCHER_ARGUMENT "--search-heaps"

/* Steps through the allocators whose heaps are searched. It begins and ends with ALLOCATOR_UNKNOWN.
 * A failure that is not of one heap is reported for the first. */
static inline enum allocator searched_after(enum allocator allocator)
{
    while (++allocator < ALLOCATOR_COUNT)
        if (allocator_traits(allocator)->snapshot_heap)
            return allocator;
    return ALLOCATOR_UNKNOWN;
}

#define FIRST_SEARCHED searched_after(ALLOCATOR_UNKNOWN)

/* The searcher's main(), given those arguments. */
int searcher_run(int count, char **arguments);

#endif
