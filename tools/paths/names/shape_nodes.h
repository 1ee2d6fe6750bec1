/* What shapes.c builds and shape_text.c reads. */
#ifndef TOOLS_PATHS_NAMES_SHAPE_NODES_H
#define TOOLS_PATHS_NAMES_SHAPE_NODES_H

#include "tools/paths/names/shapes.h"

#define NO_SHAPE UINT32_MAX

/* A shape's kind is the address of a type's interned name, one of these, or a block's size with the
 * top bit set. */
enum { KIND_END, KIND_GAP, KIND_VARIANT };
#define KIND_OF_SIZE (UINT64_C(1) << 63)

enum { LISTED_OFFSETS = 3, LISTED_LOOPS = 4 };

struct offsets {
    unsigned count; /* one more than are listed, if there are more */
    uint64_t listed[LISTED_OFFSETS];
    uint64_t low, high;
};

/* The pointers in one shape that lead to another. */
struct shape_edge {
    uint32_t from;
    const char *field;
    struct offsets offsets;
};

struct shape {
    struct shape_edge in; /* from NO_SHAPE for a root */
    uint64_t kind;
    const char *label; /* NULL for blocks that have only a size */
    uint64_t least_bytes, most_bytes;
    struct offsets array; /* spans the edges out that have too many offsets to list */
    unsigned depth;
    bool hex_offsets;

    /* A path that returns here through other shapes goes on from a variant of this one, so that
     * only such paths show the cycle. A variant's original has the members above. */
    uint32_t original; /* the shape itself, unless it is a variant */
    struct shape_edge loops[LISTED_LOOPS];
    unsigned loop_count; /* one more than are listed, if there are more */
    uint64_t longest_run;

    const char *text; /* once it has been asked for */
};

#endif
