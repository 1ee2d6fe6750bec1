/* A queue of nodes, whose memory follows the most that have waited at once. Zeros are empty. */
#ifndef TOOLS_PATHS_NODE_QUEUE_H
#define TOOLS_PATHS_NODE_QUEUE_H

#include "tools/paths/heap_graph.h"
#include "tools/paths/names/steps.h"
#include "tools/support/memory.h"

#include <string.h>

struct queued_node {
    uint32_t node;
    struct run run;
};

struct node_queue {
    struct queued_node *items;
    size_t head, tail, capacity;
};

static inline bool node_queue_is_empty(const struct node_queue *queue)
{
    return queue->head == queue->tail;
}

static inline void node_queue_add(struct node_queue *queue, uint32_t node, struct run run)
{
    enum { LEAST_CAPACITY = 1024 };
    if (queue->tail == queue->capacity && queue->head > queue->capacity / 4) {
        queue->tail -= queue->head;
        memmove(queue->items, queue->items + queue->head, queue->tail * sizeof *queue->items);
        queue->head = 0;
    } else if (queue->tail == queue->capacity) {
        queue->capacity += queue->capacity / 4 + LEAST_CAPACITY;
        queue->items = must_realloc(queue->items, queue->capacity, sizeof *queue->items);
    }
    queue->items[queue->tail++] = (struct queued_node){node, run};
}

/* Takes the first, and begins to fetch what the next few will need. */
static inline struct queued_node node_queue_take(struct node_queue *queue,
                                                 const struct heap_graph *graph)
{
    enum { LOOKAHEAD = 6 };
    if (queue->tail - queue->head > (size_t)GRAPH_PREFETCH_STAGES * LOOKAHEAD) {
        for (unsigned stage = 0; stage < GRAPH_PREFETCH_STAGES; stage++) {
            size_t ahead = (size_t)(GRAPH_PREFETCH_STAGES - stage) * LOOKAHEAD;
            uint32_t node = queue->items[queue->head + ahead].node;
            if (node < graph->heap->blocks.count)
                heap_graph_prefetch(graph, node, stage);
        }
    }
    return queue->items[queue->head++];
}

#endif
