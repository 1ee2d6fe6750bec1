/* The edges of a heap: its references, each with its field and a rank that says how surely it is a
 * pointer that holds its target. The search, the dominators and the losses see nothing else, so
 * objects that know their own references and names need only be taught to this file.
 */
#ifndef TOOLS_PATHS_EDGES_H
#define TOOLS_PATHS_EDGES_H

#include "tools/paths/names/steps.h"
#include "tools/paths/pools.h"

/* From the best. The first four are equally sure, and only give an order in which to follow them,
 * so that a block gets its type from the pointer that knows the most. */
enum edge_rank {
    EDGE_TYPED = 1,
    EDGE_MEMBER,   /* typed, to an object inside a block */
    EDGE_OPAQUE,   /* declared as a pointer, to an unknown type */
    EDGE_ARRAY,    /* from the object at the start of a large block, to the rest of it */
    EDGE_LOCAL,    /* a local variable that is declared as a pointer */
    EDGE_UNTYPED,  /* to the start of a block */
    EDGE_MAPPED,   /* the same, from memory outside the heap */
    EDGE_INTERIOR, /* untyped, into a block; or an integer, or a weak pointer */
    EDGE_STACK,    /* any other word of a stack */
    EDGE_DOUBTFUL, /* in a string, a number, or where an allocator leaves its links */
    EDGE_NONE,     /* it holds nothing, but the target cannot be called lost */
};

static inline enum edge_rank edge_sureness(enum edge_rank rank)
{
    return rank <= EDGE_ARRAY ? EDGE_TYPED : rank;
}

struct edge {
    enum edge_rank rank;
    enum doubt doubt; /* for EDGE_NONE */
    bool is_guess;
    bool is_stale;     /* its reference is not plain */
    bool is_remainder; /* from a part to its pool */
    bool needs_part;   /* `target` is a block, of which it should hold only the object at `entry` */
    uint32_t target;
    uint64_t entry;
    const struct field *field;

    uint32_t source;       /* NO_NODE for a root */
    uint32_t step;         /* of the source */
    uint64_t offset;       /* in the source */
    uint64_t source_bytes; /* 0 for a root */
    uint64_t address;      /* of a root's word, if it is in memory */
};

/* A heap and all that is known of it. It is large. */
struct typed_heap {
    struct debug_modules modules;
    struct types types;
    struct classes classes;
    struct origins origins;
    struct block_types block_types;
    struct steps steps;
    struct heap_graph graph;
    struct pools pools;
    size_t small_trims; /* how many small arrays have had their length read */
};

/* Reads the whole heap. `debuginfod` is as in struct symbols_options. */
struct typed_heap *typed_heap_read(struct heap *walked, bool debuginfod);
void typed_heap_destroy(struct typed_heap *heap);

typedef void edge_visitor(void *context, const struct edge *edge);

/* A visitor must not call this. */
void edges_visit(struct typed_heap *heap, uint32_t node, edge_visitor *visit, void *context);
struct edge edge_from_root(struct typed_heap *heap, const struct root_group *group,
                           const struct reference *reference);

/* The type of a node that is first reached by this edge. */
uint32_t edge_target_type(struct typed_heap *heap, const struct edge *edge, uint32_t target);
/* Where an edge to that node takes its source's path. Also sets *facts. */
struct move edge_move(struct typed_heap *heap, const struct edge *edge, uint32_t node,
                      struct pointer_facts *facts);

/* A block's size less its parts, or a part's. */
uint64_t node_own_bytes(const struct typed_heap *heap, uint32_t node);

#endif
