/* Follows a path through one object, from its outermost type down to a pointer. */
#ifndef TOOLS_PATHS_NAMES_FIELDS_H
#define TOOLS_PATHS_NAMES_FIELDS_H

#include "tools/paths/names/shapes.h"
#include "tools/paths/names/types.h"

/* What a pointer's type says of the memory that it points to. Zeros say nothing. */
struct pointee {
    struct type *type;
    bool is_in_library; /* the pointer is inside a container, a string or a smart pointer */

    /* Of a container with nodes: what they hold, and where. The pointer is to a node if `is_node`,
     * and else to an array of pointers to them. */
    struct type *value;
    uint64_t value_offset;
    bool is_node;
};

/* Takes the cursor through the user's types and the containers that the word at this offset of
 * `object->type` is in. Returns what that word points to. */
struct pointee fields_follow(struct types *types, struct shape_cursor *cursor,
                             const struct pointee *object, uint64_t offset);

#endif
