#include "runtime/gc/profile/path_shapes.h"

#include "base/path_notation.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Nobody reads a longer path, and the count bounds the search's memory to about 4 MiB. */
enum { MAX_DEPTH = 12, MAX_SHAPES = 64 * 1024 };

/* The most field names that one shape keeps from a trace function. Further ones are shown as
 * elements. */
enum { MAX_TRACED_FIELDS = 64 };

void path_shapes_free(struct path_shapes *shapes)
{
    slab_free(&shapes->records);
    slab_free(&shapes->traced_records);
}

static struct path_shape *add(struct path_shapes *shapes, struct path_shape **list,
                              struct path_shape contents)
{
    struct path_shape *shape = slab_take(&shapes->records, sizeof *shape);
    if (shape) {
        *shape = contents;
        shape->sibling = *list;
        *list = shape;
        shapes->count++;
    }
    return shape;
}

struct path_shape *path_shape_of_root(struct path_shapes *shapes, const char *name)
{
    /* Handles of one name tend to come together, and a second shape for a name does no harm. */
    struct path_shape *root = shapes->roots;
    for (int tries = 0; root && tries < 16; tries++, root = root->sibling)
        if (root->root_name == name)
            return root;
    return add(shapes, &shapes->roots, (struct path_shape){.root_name = name});
}

struct path_shape *path_shape_after(struct path_shapes *shapes, struct path_shape *from,
                                    unsigned field, const struct memgc_type *type)
{
    if (from->truncated)
        return from;
    bool truncated = from->type && (from->depth >= MAX_DEPTH || shapes->count >= MAX_SHAPES);
    for (struct path_shape *child = from->children; child; child = child->sibling)
        if (child->field == field && (child->type == type || child->truncated))
            return child;
    return add(shapes, &from->children,
               (struct path_shape){.parent = from,
                                   .type = truncated ? NULL : type,
                                   .field = (uint16_t)field,
                                   .depth = from->depth + 1,
                                   .truncated = truncated});
}

unsigned path_shape_traced_field(struct path_shapes *shapes, struct path_shape *shape,
                                 const char *name)
{
    if (!name || !shape->type || shape->type->field_count >= SHAPE_ELEMENT - MAX_TRACED_FIELDS)
        return SHAPE_ELEMENT;
    struct traced_field **link = &shape->traced_fields;
    unsigned index = 0;
    for (; *link && strcmp((*link)->name, name) != 0; link = &(*link)->next)
        index++;
    if (!*link && index < MAX_TRACED_FIELDS)
        *link = slab_take(&shapes->traced_records, sizeof **link);
    if (!*link)
        return SHAPE_ELEMENT;
    (*link)->name = name;
    return (unsigned)shape->type->field_count + index;
}

static const char *field_name(const struct path_shape *shape, size_t field)
{
    if (field < shape->type->field_count)
        return shape->type->fields[field].name;
    const struct traced_field *traced = shape->traced_fields;
    for (size_t i = shape->type->field_count; i < field; i++)
        traced = traced->next;
    return traced->name;
}

struct path_text {
    char *end;
    size_t room;
};

/* Adds all of it or, from then on, nothing, so that no character is cut in two. */
static __attribute__((format(printf, 2, 3))) void append(struct path_text *text, const char *format,
                                                         ...)
{
    if (text->room == 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(text->end, text->room, format, arguments);
    va_end(arguments);
    if (length < text->room) {
        text->end += length;
        text->room -= length;
    } else {
        *text->end = '\0';
        text->room = 0;
    }
}

static void append_repeats(struct path_text *text, const struct path_shape *shape)
{
    const struct memgc_type *type = shape->type;
    char separator = '.';
    append(text, PATH_ARROW "%s", type->name);
    for (size_t i = 0; i < 63; i++) {
        if (shape->repeated_fields >> i & 1) {
            append(text, "%c%s", separator, field_name(shape, i));
            separator = '|';
        }
    }
    if (shape->repeated_fields >> 63)
        append(text, separator == '.' ? "[]" : "|[]");
    if (shape->longest_run > 1)
        append(text, PATH_REPEATS "%u", shape->longest_run);
}

static void append_step(struct path_text *text, const struct path_shape *from, unsigned field)
{
    const struct memgc_type *type = from->type;
    if (field != SHAPE_ELEMENT)
        append(text, PATH_ARROW "%s.%s", type->name, field_name(from, field));
    else if (type->size > 0) /* a plain array says no more than the field that holds it */
        append(text, PATH_ARROW "%s[]", type->name);
}

static void append_path(struct path_text *text, const struct path_shape *shape)
{
    if (!shape->parent) {
        if (shape->root_name)
            append(text, "root \"%s\"", shape->root_name);
        else
            append(text, "local variable");
        return;
    }
    append_path(text, shape->parent);
    if (shape->parent->type)
        append_step(text, shape->parent, shape->field);
    if (shape->truncated)
        append(text, PATH_ARROW PATH_GAP);
    else if (shape->longest_run > 0)
        append_repeats(text, shape);
}

void path_shape_format(const struct path_shape *shape, char *text, size_t capacity)
{
    append_path(&(struct path_text){text, capacity}, shape);
}
