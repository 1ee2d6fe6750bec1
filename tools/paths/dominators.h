/* Which steps of a block's path it would be freed without.
 *
 * A holder is a field of many objects, so what matters is whether a step dominates a block: whether
 * every path to the block takes that step. Only the steps of the path that first reached it can,
 * and there are at most 16. So each node has a bit for each, which is set once an edge shows a way
 * around that step. The bits flow along edges until none changes, which visits a node at most 16
 * times, and most nodes never. It needs no backward edges, and no memory beyond the nodes.
 *
 * An edge counts only if neither it nor its source is less sure than the target's own path, so a
 * stray word takes nothing from a typed holder.
 */
#ifndef TOOLS_PATHS_DOMINATORS_H
#define TOOLS_PATHS_DOMINATORS_H

#include "tools/paths/edges.h"
#include "tools/paths/node_queue.h"

/* Set `heap`, and zero the rest. */
struct dominators {
    struct typed_heap *heap;
    struct node_queue changed;
};

/* The bits of the steps down to this depth. */
static inline uint16_t bits_to_depth(unsigned depth)
{
    return (UINT32_C(1) << depth) - 1;
}

/* Takes in an edge to a node that has been reached by another. */
void dominators_add_edge(struct dominators *dominators, const struct edge *edge);
/* Comes once every node has been reached. */
void dominators_finish(struct dominators *dominators);

#endif
