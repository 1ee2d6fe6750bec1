/* Groups the blocks that no root reaches into structures, and those by the blocks that head them.
 * A head is a block that no other unreached one leads to, or any block of such a cycle. */
#ifndef TOOLS_PATHS_LOSSES_H
#define TOOLS_PATHS_LOSSES_H

#include "tools/paths/edges.h"
#include "tools/paths/heap_summary.h"

/* Fills in `losses`, `lost` and `unreached`. Gives each such block its type, and leaves the number
 * of its loss in its node's `step`. */
void losses_find(struct typed_heap *heap, struct heap_summary *summary);

#endif
