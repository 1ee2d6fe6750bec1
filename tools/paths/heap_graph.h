/* A heap as a graph: a node for each block, and the words in it that point to other blocks.
 *
 * To read another process costs a system call, and a search goes from block to block at random. So
 * the heap is first read from end to end, and the references of its blocks are packed into a few
 * bytes each. Large arrays, and blocks for which the budget has no room, are read when asked for.
 */
#ifndef TOOLS_PATHS_HEAP_GRAPH_H
#define TOOLS_PATHS_HEAP_GRAPH_H

#include "tools/paths/names/block_types.h"
#include "tools/paths/references.h"

/* A node's `references` is an offset in `packed`, or one of these. */
#define NO_REFERENCES 0
#define NOT_PACKED UINT32_MAX

enum doubt { DOUBT_NONE, DOUBT_UNALIGNED, DOUBT_NEAR, DOUBT_SPARE, DOUBT_SLICE, DOUBT_COUNT };

/* A search touches these at random, so all that it needs of a block is in one, of 16 bytes. */
struct graph_node {
    uint32_t references;
    uint32_t type : 29; /* NO_BLOCK_TYPE if the block is free */
    uint32_t doubt : 3; /* why it cannot be called lost */

    /* The search's results. */
    uint32_t step;     /* by which it was first reached */
    uint16_t bypassed; /* a bit for each step of that path that some other path avoids */
    uint8_t rank : 4;  /* of the edge that reached it; 0 if none has */
    uint8_t level : 4; /* the worst rank on its path */
    uint8_t is_pool : 1, is_held_by_parts : 1, is_queued : 1, is_head : 1;
};

struct heap_graph {
    struct heap *heap;
    struct graph_node *nodes; /* by block, and then those that the caller adds */
    uint8_t *packed;
    struct read_buffer *buffer;
};

/* Leaves room for `more` nodes after the blocks'. */
void heap_graph_read(struct heap_graph *graph, struct heap *heap, struct block_types *types,
                     size_t more);
void heap_graph_free(struct heap_graph *graph);

/* Each visits references in order, less those to free blocks. A visitor must not call these. */
void heap_graph_visit_block(struct heap_graph *graph, uint32_t block, reference_visitor *visit,
                            void *context);
void heap_graph_visit_memory(struct heap_graph *graph, struct span span, reference_visitor *visit,
                             void *context);
void heap_graph_visit_group(struct heap_graph *graph, const struct root_group *group,
                            reference_visitor *visit, void *context);

/* Makes a later visit faster. Call it for each stage in turn, some time apart. */
enum { GRAPH_PREFETCH_STAGES = 3 };
void heap_graph_prefetch(const struct heap_graph *graph, uint32_t block, unsigned stage);

/* A first word as block_types_evident() takes it. */
uint64_t heap_graph_vtable(const struct heap_graph *graph, uint64_t word);

#endif
