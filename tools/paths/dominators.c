#include "tools/paths/dominators.h"

static bool counts(const struct graph_node *nodes, const struct edge *edge)
{
    const struct graph_node *target = &nodes[edge->target];
    return !edge->needs_part && edge_sureness(edge->rank) <= target->rank &&
           (edge->source == NO_NODE || nodes[edge->source].level <= target->level) &&
           (!edge->is_remainder || target->is_held_by_parts);
}

void dominators_add_edge(struct dominators *dominators, const struct edge *edge)
{
    struct typed_heap *heap = dominators->heap;
    struct graph_node *nodes = heap->graph.nodes, *target = &nodes[edge->target];
    if (!counts(nodes, edge))
        return;
    struct pointer_facts facts;
    struct move move = edge_move(heap, edge, edge->target, &facts);
    unsigned depth = heap->steps.items[target->step].depth;
    unsigned common = steps_common_depth(&heap->steps, move.step, target->step);
    uint16_t bypassed = bits_to_depth(depth) & ~bits_to_depth(common);
    if (bypassed)
        steps_note_sharer(&heap->steps, target->step, move.step, common);
    if (edge->source != NO_NODE)
        bypassed |= nodes[edge->source].bypassed & bits_to_depth(MIN(move.kept_depth, common));
    if (!(bypassed & ~target->bypassed))
        return;
    target->bypassed |= bypassed;
    if (!target->is_queued && target->references != NO_REFERENCES) {
        target->is_queued = true;
        node_queue_add(&dominators->changed, edge->target, (struct run){0});
    }
}

static void add_edge(void *context, const struct edge *edge)
{
    dominators_add_edge(context, edge);
}

void dominators_finish(struct dominators *dominators)
{
    struct typed_heap *heap = dominators->heap;
    while (!node_queue_is_empty(&dominators->changed)) {
        uint32_t node = node_queue_take(&dominators->changed, &heap->graph).node;
        heap->graph.nodes[node].is_queued = false;
        edges_visit(heap, node, add_edge, dominators);
    }
    free(dominators->changed.items);
}
