/* The shapes of root paths, as a tree.
 *
 * A shape stands for all the objects of one type that are reached from one root through the same
 * fields. A step to an object of the same type stays in the shape, so a list or a tree of any size
 * is one shape, and prints as `entry.next ×412`.
 */
#ifndef RUNTIME_GC_PROFILE_PATH_SHAPES_H
#define RUNTIME_GC_PROFILE_PATH_SHAPES_H

#include "runtime/gc/slab.h"

#include <memgc/type.h>

#include <stdbool.h>
#include <stdint.h>

/* In the place of a field's index, for a step through an element. */
enum { SHAPE_ELEMENT = UINT16_MAX };

/* The names that a trace function has given. They are numbered on from the type's own fields. */
struct traced_field {
    struct traced_field *next;
    const char *name;
};

struct path_shape {
    struct path_shape *parent, *children, *sibling;
    const struct memgc_type *type; /* NULL for a root */
    const char *root_name;         /* NULL for the local variables */
    struct traced_field *traced_fields;
    uint64_t repeated_fields; /* a bit for each field that leads back into this shape */
    uint32_t longest_run;     /* of such steps */
    uint16_t field;           /* of the parent, that leads here */
    uint8_t depth;
    bool truncated; /* stands for everything too deep or too varied to tell apart */
};

struct path_shapes {
    struct path_shape *roots;
    size_t count;
    struct slab records, traced_records;
};

void path_shapes_free(struct path_shapes *shapes);

/* These return NULL if memory is short. */
struct path_shape *path_shape_of_root(struct path_shapes *shapes, const char *name);
/* The shape of an object of this type that a field of `from` refers to. */
struct path_shape *path_shape_after(struct path_shapes *shapes, struct path_shape *from,
                                    unsigned field, const struct memgc_type *type);

/* The number of the field that the trace function of the shape's type calls `name`. */
unsigned path_shape_traced_field(struct path_shapes *shapes, struct path_shape *shape,
                                 const char *name);

/* Notes a step that stayed in the shape, and was the last of `run` in a row. */
static inline void path_shape_repeat(struct path_shape *shape, unsigned field, uint32_t run)
{
    shape->repeated_fields |= UINT64_C(1) << (field < 63 ? field : 63);
    if (run > shape->longest_run)
        shape->longest_run = run;
}

/* Writes the path to a shape's objects, cut to fit. */
void path_shape_format(const struct path_shape *shape, char *text, size_t capacity);

#endif
