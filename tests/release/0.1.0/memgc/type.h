/* Types tell the collector where an object's references are, and give it a name in probes and
 * reports. They need no registering:
 *
 *     struct node { struct node *left, *right; long key; };
 *
 *     static const struct memgc_field node_fields[] = {
 *         MEMGC_FIELD(struct node, left),
 *         MEMGC_FIELD(struct node, right),
 *     };
 *     static const struct memgc_type node_type = MEMGC_STRUCT("node", struct node, node_fields);
 *
 * A reference is NULL, the address of an object of the same heap, or an immediate: any value with
 * one of its low three bits set, which the collector leaves alone.
 */
#ifndef MEMGC_TYPE_H
#define MEMGC_TYPE_H

#include <stddef.h>

struct memgc_field {
    const char *name;
    size_t offset;
};

enum memgc_element { MEMGC_BYTES, MEMGC_REFS };

/* An object is a fixed part and then any number of elements, like a struct with a flexible array
 * member. A type must not change, and must last as long as any heap that has had objects of it. */
struct memgc_type {
    const char *name;
    size_t size;                      /* of the fixed part, in bytes */
    const struct memgc_field *fields; /* the references in the fixed part */
    size_t field_count;
    enum memgc_element element;
};

/* clang-format off */
#define MEMGC_FIELD(c_type, member) {#member, offsetof(c_type, member)}

/* A struct with the references that the array `fields` lists. */
#define MEMGC_STRUCT(name, c_type, fields) \
    {name, sizeof(c_type), fields, sizeof(fields) / sizeof((fields)[0]), MEMGC_BYTES}

/* An array of MEMGC_BYTES or of MEMGC_REFS, with no fixed part. */
#define MEMGC_ARRAY(name, element) {name, 0, NULL, 0, element}
/* clang-format on */

#endif
