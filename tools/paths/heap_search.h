/* Reaches the blocks of a heap from its roots, and gives each its type, its path and its holder.
 *
 * The search is breadth first, and follows all edges of one rank before any of the next. So a block
 * is explained by the surest pointers that can explain it. It is still conservative: any word that
 * points into a block keeps it in the end, and one stray word can hide any number of lost blocks.
 */
#ifndef TOOLS_PATHS_HEAP_SEARCH_H
#define TOOLS_PATHS_HEAP_SEARCH_H

#include "tools/paths/edges.h"

/* The results are in the graph's nodes. */
void heap_search_run(struct typed_heap *heap);

#endif
