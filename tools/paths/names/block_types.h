/* What a block holds, and so what each of its words is.
 *
 * A block first has the type that it shows by itself: its size, and its class if it begins with a
 * vtable. The pointer by which the search reaches it then says more. Types are small numbers.
 */
#ifndef TOOLS_PATHS_NAMES_BLOCK_TYPES_H
#define TOOLS_PATHS_NAMES_BLOCK_TYPES_H

#include "tools/paths/names/classes.h"
#include "tools/paths/names/fields.h"
#include "tools/paths/names/origins.h"

enum { NO_BLOCK_TYPE = 0, BLOCK_TYPE_CACHE_SLOTS = 1 << 14 };

/* It has no padding, so it can be a key. */
struct block_layout {
    struct pointee object; /* has no type if that is unknown */
    uint64_t bytes;
    uint64_t start;      /* of the object, or of some element of an array */
    uint64_t used_bytes; /* beyond them is a container's spare room */
    uint32_t class;      /* from classes_find() */
    uint32_t is_array;
};

struct block_type {
    struct block_layout layout;
    uint32_t object_number;      /* equal for equal objects */
    uint64_t kind;               /* as in the first hop of its routes; 0 for a container's memory */
    const struct field *untyped; /* of words outside the object */
    bool is_open_ended;
    const char *name; /* once it has been asked for */
};

/* Set `types` and `classes`, and zero the rest. */
struct block_types {
    struct types *types;
    struct classes *classes;
    struct block_type *items; /* they move when a type is added */
    size_t capacity;
    struct interner layouts, objects, fields;

    /* These spare most questions a descent through DWARF's types. */
    struct cached_answer {
        uint64_t key[3];
        uintptr_t value;
    } evident_cache[BLOCK_TYPE_CACHE_SLOTS], field_cache[BLOCK_TYPE_CACHE_SLOTS],
        target_cache[BLOCK_TYPE_CACHE_SLOTS];
};

/* `vtable` is the block's first word if that points into a module, or else 0. */
uint32_t block_types_evident(struct block_types *types, uint64_t bytes, uint64_t vtable);
/* The type of a block, evident so far, once `field` is known to point `entry` bytes into it. */
uint32_t block_types_of_target(struct block_types *types, uint32_t evident,
                               const struct field *field, uint64_t entry);
/* The same type with a container's spare room left out. `address` is the pointer's own. */
uint32_t block_types_trim(struct block_types *types, uint32_t type, const struct field *field,
                          uint64_t address);

/* Fields last as long as the types, and equal ones have equal addresses. */
const struct field *block_types_field(struct block_types *types, uint32_t number, uint64_t offset);
const struct field *block_types_root_field(struct block_types *types,
                                           const struct root_origin *origin);

/* Such as `Session`, `Entry[]`, `node of std::map<int, Account>` or `[56 B]`. */
const char *block_types_name(struct block_types *types, uint32_t number);

void block_types_free(struct block_types *types);

/* How many bytes one object takes; 0 if that is unknown. */
static inline uint64_t pointee_bytes(const struct pointee *pointee)
{
    if (pointee->place == PLACE_NODE)
        return pointee->value_offset + pointee->value->bytes;
    return pointee->type ? pointee->type->bytes : 0;
}

#endif
