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
 * one of its low three bits set, which the collector leaves alone. A heap's options can choose
 * other tags, or NaN-boxing.
 */
#ifndef MEMGC_TYPE_H
#define MEMGC_TYPE_H

#include <stddef.h>

struct memgc_field {
    const char *name;
    size_t offset;
};

enum memgc_element {
    MEMGC_BYTES,
    MEMGC_REFS,
    MEMGC_TRACED /* bytes, and the type is the first member of a struct memgc_traced_type */
};

/* An object is a fixed part and then any number of elements, like a struct with a flexible array
 * member. A type must not change, and must last as long as any heap that has had objects of it. */
struct memgc_type {
    const char *name;
    size_t size;                      /* of the fixed part, in bytes */
    const struct memgc_field *fields; /* the references in the fixed part */
    size_t field_count;
    enum memgc_element element;
};

struct memgc_visitor;

/* A type whose references no list can describe: a union, a stack, an array from malloc.
 *
 * `trace` passes those that `type.fields` leaves out to memgc_visit_field() or memgc_visit(). It
 * runs on any thread, and for several objects at once. It may read its object, which may still be
 * all zeros, memory outside the heap, and the bytes of objects from memgc_new_pinned().
 */
struct memgc_traced_type {
    struct memgc_type type;
    void (*trace)(struct memgc_visitor *visitor, void *object);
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
