/* What shapes.c builds and shape_text.c reads. */
#ifndef TOOLS_PATHS_NAMES_SHAPE_H
#define TOOLS_PATHS_NAMES_SHAPE_H

#include "tools/paths/names/shapes.h"

#define NO_SHAPE UINT32_MAX

/* The kinds that are not the address of a string. No such address has the top bit. */
enum { KIND_END, KIND_GAP, KIND_TWIN };
#define KIND_OF_SIZE (UINT64_C(1) << 63)

enum { LISTED_OFFSETS = 3, LISTED_LOOPS = 4 };

struct offsets {
    unsigned count; /* one more than are listed, if there are more */
    uint64_t listed[LISTED_OFFSETS];
    uint64_t low, high;
};

/* The ways out of one shape that lead to another. */
struct edge {
    uint32_t from;
    const char *field;
    struct offsets offsets;
};

struct shape {
    struct edge in; /* from NO_SHAPE for a root */
    uint64_t kind;
    const char *label; /* NULL for blocks that have only a size */
    uint64_t least_bytes, most_bytes;
    struct offsets array; /* spans the edges out that have too many offsets to list */
    unsigned depth;
    bool hex_offsets;

    /* A path that comes back through other shapes goes on from a twin, so that only such paths
     * show the detour. The twin has all that is above from its original. */
    uint32_t original; /* the shape itself, unless it is a twin */
    struct edge loops[LISTED_LOOPS];
    unsigned loop_count; /* one more than are listed, if there are more */
    uint64_t longest_run;

    const char *text; /* once it has been asked for */
};

#endif
