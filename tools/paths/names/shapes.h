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

/* Where in an object the next pointer is: in a field, or at an offset. A container has neither. */
struct pointer_place {
    const char *field;
    bool has_offset;
    uint64_t offset;
};

/* The position in the tree of a path that is being added. All strings are interned, and outlast the
 * tree. */
struct shape_cursor {
    struct shapes *shapes;
    uint32_t shape;
    struct pointer_place out;
    uint32_t repeats; /* how many repeats it has counted */
    uint32_t last_repeated;
    uint64_t runs[SHAPE_MAX_DEPTH + 1]; /* by the depth of the shape that is repeated */
};

struct shape_cursor cursor_at_root(struct shapes *shapes, const char *label, bool hex_offsets);

/* Each of these takes `out` to the next object. `kind` tells apart those that share a label. */
void cursor_enter(struct shape_cursor *cursor, const char *label, const char *kind);
void cursor_enter_block(struct shape_cursor *cursor, uint64_t bytes);
/* For a last block of which there is nothing to say, such as an array of characters. */
void cursor_finish(struct shape_cursor *cursor);

/* For steps that are not known. */
void cursor_skip(struct shape_cursor *cursor);
/* Adds to the count of the shape that was last repeated. */
void cursor_repeat(struct shape_cursor *cursor, uint64_t repeats);

/* The path to the objects of a shape, in fewer than `most_bytes`. It lasts as long as the tree. */
const char *shapes_text(struct shapes *shapes, uint32_t number, size_t most_bytes);
void shapes_free(struct shapes *shapes);

#endif
