/* Finds a word in an object, from its outermost type down, and says what the word is. */
#ifndef TOOLS_PATHS_NAMES_FIELDS_H
#define TOOLS_PATHS_NAMES_FIELDS_H

#include "tools/paths/names/route.h"
#include "tools/paths/names/types.h"

enum pointee_place {
    PLACE_ALONE,    /* it is one object, or the first of a plain array */
    PLACE_ELEMENTS, /* the block is a container's array */
    PLACE_NODE,     /* the block is a container's node */
};

/* What a pointer's type says of the memory that it points to. Zeros say nothing. It has no padding,
 * so it can be a key. */
struct pointee {
    struct type *type;
    const char *owner; /* the label of the container or string whose memory it is, or NULL */

    /* Of a container with nodes: what they hold, and where. */
    struct type *value;
    uint32_t value_offset;
    uint16_t place;
    uint16_t is_map; /* its elements point to the container's arrays */
};

enum field_kind {
    FIELD_POINTER, /* to a known type */
    FIELD_OPAQUE,  /* a pointer, to an unknown type */
    FIELD_WEAK,    /* a pointer that does not own its object */
    FIELD_UNKNOWN,
    FIELD_NUMBER, /* an integer that has room for a pointer */
    FIELD_BYTES,  /* characters, which may also be a pool's storage */
    FIELD_DATA,   /* anything else that is no pointer */
    FIELD_SPARE,  /* in a container's array, past its last element */
};

/* How a container's array says how much of it is in use. */
enum length_form { LENGTH_UNKNOWN, LENGTH_BY_END, LENGTH_BY_COUNT, LENGTH_BEFORE_POINTER };

/* It has no padding either. */
struct field {
    struct route route;
    struct pointee pointee;
    uint32_t kind;
    uint16_t length_form;
    int16_t length_distance; /* from the pointer to the word that gives the length */
};

/* `object->type` is not NULL. */
struct field fields_find(struct types *types, const struct pointee *object, uint64_t offset);

#endif
