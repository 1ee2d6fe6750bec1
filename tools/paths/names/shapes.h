/* The shapes of paths, as a tree, and their text.
 *
 * A shape stands for the objects of one kind that are reached from one root through the same
 * fields. A path that comes to a kind that it has passed goes back to that shape, and counts a
 * repeat. So a list, a tree or a cycle through containers is a few shapes, whatever its size.
 */
#ifndef TOOLS_PATHS_NAMES_SHAPES_H
#define TOOLS_PATHS_NAMES_SHAPES_H

#include "tools/support/map.h"

enum { SHAPE_MAX_DEPTH = 20 };

/* Zeros are an empty tree. */
struct shapes {
    struct shape *items;
    size_t capacity;
    struct interner keys;
    struct interner texts;
};

/* How a path leaves an object: by a field, by an offset, or as it leaves a container, by neither.
 */
struct way_out {
    const char *field;
    bool has_offset;
    uint64_t offset;
};

/* A path on its way through the tree. All strings are interned, and outlast the tree. */
struct walker {
    struct shapes *shapes;
    uint32_t shape;
    struct way_out out;
    uint32_t turns; /* how many repeats it has counted */
    uint32_t last_repeated;
    uint64_t runs[SHAPE_MAX_DEPTH + 1]; /* by the depth of the shape that is repeated */
};

struct walker walker_at_root(struct shapes *shapes, const char *label, bool hex_offsets);

/* Each of these takes `out` to the next object. `kind` tells apart those that share a label. */
void walker_enter(struct walker *walker, const char *label, const char *kind);
void walker_enter_block(struct walker *walker, uint64_t bytes);
/* For a last block of which there is nothing to say, such as an array of characters. */
void walker_finish(struct walker *walker);

/* For steps that are not known. */
void walker_skip(struct walker *walker);
/* Counts more turns of the last repeat. */
void walker_repeat(struct walker *walker, uint64_t turns);

/* The path to the objects of a shape, in fewer than `most_bytes`. It lasts as long as the tree. */
const char *shapes_text(struct shapes *shapes, uint32_t number, size_t most_bytes);
void shapes_free(struct shapes *shapes);

#endif
