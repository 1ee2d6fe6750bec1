#include "tools/paths/names/path_names.h"

#include "tools/paths/names/classes.h"
#include "tools/paths/names/dwarf_index.h"
#include "tools/paths/names/fields.h"
#include "tools/paths/names/origins.h"
#include "tools/support/memory.h"

#include <stdlib.h>

/* The most that new[] puts before the first element. */
enum { ARRAY_COOKIE_BYTES = 16 };

struct path_names {
    struct debug_modules modules;
    struct types types;
    struct classes classes;
    struct origins origins;
    struct shapes shapes;
};

/* The state of a path on entering a block. */
struct path_state {
    struct shape_cursor cursor;
    struct pointee pointee;
    size_t last_repeat, period; /* the hop at which it last repeated, and how many hops that took */
};

/* What is in a block. Offsets are from the block's start. */
struct contents {
    struct pointee object;
    int64_t start;
    struct dynamic_class class; /* has no name unless there is a vtable */
};

struct path_names *path_names_create(struct target *target, bool debuginfod)
{
    struct path_names *names = must_alloc(1, sizeof *names);
    debug_modules_list(&names->modules, target, debuginfod);
    names->types.modules = &names->modules;
    names->classes.types = names->origins.types = &names->types;
    return names;
}

void path_names_destroy(struct path_names *names)
{
    shapes_free(&names->shapes);
    origins_free(&names->origins);
    classes_free(&names->classes);
    types_free(&names->types);
    debug_modules_free(&names->modules);
    free(names);
}

static bool take_class(struct path_names *names, const struct heap_hop *hop, uint64_t at,
                       struct contents *contents)
{
    struct dynamic_class class;
    if (!classes_find(&names->classes, hop->address + at, &class) ||
        at + (uint64_t) class.to_start >= hop->bytes)
        return false;
    const struct type *expected = type_describe(&names->types, contents->object.type);
    const struct type *found = type_describe(&names->types, class.type);
    bool is_as_expected =
        expected && expected->bytes > 0 && expected->name == (found ? found->name : class.name);
    contents->class = class;
    contents->start = (int64_t)(at + (uint64_t) class.to_start);
    if (!is_as_expected)
        contents->object = (struct pointee){.type = class.type};
    return true;
}

static struct contents look_into(struct path_names *names, const struct heap_hop *hop,
                                 const struct pointee *pointee)
{
    struct contents contents = {.object = *pointee, .start = (int64_t)hop->entry};
    struct type *type = pointee->type;
    if (pointee->is_node && hop->entry == 0)
        return contents;
    /* The first and last nodes point into the container itself, wherever that is. */
    if (pointee->is_node || !type || type->kind == TYPE_OTHER) {
        contents = (struct contents){0};
        if (!take_class(names, hop, hop->entry, &contents) && hop->entry > 0)
            take_class(names, hop, 0, &contents);
    } else if (type_is_polymorphic(&names->types, type)) {
        take_class(names, hop, hop->entry, &contents);
    }
    if (contents.object.type && contents.object.type->bytes == 0)
        contents.object.type = NULL;
    return contents;
}

/* Whether the memory after an object holds more of its type. It might instead be the rest of a
 * struct that the object is a member of. */
static bool is_array(const struct contents *contents)
{
    const struct type *type = contents->object.type;
    if (type->kind != TYPE_RECORD || contents->object.is_in_library)
        return true;
    if (contents->start > ARRAY_COOKIE_BYTES)
        return false;
    return !type->short_name || !dwarf_index_is_extended(type->module, type->short_name);
}

/* Finds the offset of a word in the object, or in the element of an array of them. */
static bool place_in_object(struct types *types, const struct contents *contents, uint64_t word,
                            uint64_t *offset)
{
    struct type *type = contents->object.type;
    int64_t from_start = (int64_t)word - contents->start, bytes = (int64_t)type->bytes;
    *offset = (uint64_t)from_start;
    if (from_start >= 0 && (from_start < bytes || type_is_open_ended(types, type)))
        return true;
    *offset = (uint64_t)((from_start % bytes + bytes) % bytes);
    return is_array(contents);
}

static void enter_untyped(struct shape_cursor *cursor, const struct heap_hop *hop,
                          const struct dynamic_class *class)
{
    if (class->name)
        cursor_enter(cursor, class->label, class->name);
    else
        cursor_enter_block(cursor, hop->bytes);
}

/* Takes the path through a block, to the pointer to the next. */
static void pass_through(struct path_names *names, struct path_state *path,
                         const struct heap_hop *hop)
{
    struct contents contents = look_into(names, hop, &path->pointee);
    const struct pointee *object = &contents.object;
    uint64_t offset;
    if (object->is_node) {
        if (hop->offset >= object->value_offset)
            path->pointee = fields_follow(&names->types, &path->cursor,
                                          &(struct pointee){.type = object->value},
                                          hop->offset - object->value_offset);
        return;
    }
    bool is_placed =
        object->type && place_in_object(&names->types, &contents, hop->offset, &offset);
    if (!is_placed && object->type) { /* the object is a member of something that may be known */
        contents = (struct contents){0};
        is_placed = take_class(names, hop, 0, &contents) && object->type &&
                    hop->offset - contents.start < object->type->bytes;
        offset = hop->offset - contents.start;
    }
    if (is_placed) {
        path->pointee = fields_follow(&names->types, &path->cursor, object, offset);
        return;
    }
    if (object->type || (int64_t)hop->offset < contents.start)
        contents = (struct contents){0};
    enter_untyped(&path->cursor, hop, &contents.class);
    path->cursor.out =
        (struct pointer_place){.has_offset = true, .offset = hop->offset - contents.start};
    path->pointee = (struct pointee){0};
}

/* The last block is not named, but it may be one more of a list or a tree. */
static uint32_t finish(struct path_names *names, struct path_state *path,
                       const struct heap_hop *hop)
{
    struct contents contents = look_into(names, hop, &path->pointee);
    const struct type *type = type_describe(&names->types, contents.object.type);
    if (!type)
        enter_untyped(&path->cursor, hop, &contents.class);
    else if (type->name && !type->is_library)
        cursor_enter(&path->cursor, type->label, type->name);
    else
        cursor_finish(&path->cursor);
    return path->cursor.shape;
}

/* The hop of the last repeat that has the size and offset of the one at `next`, or else `next`. The
 * size alone is enough if no other hop of that repeat has it. */
static size_t find_like(const struct path_state *path, const struct heap_hop *hops, size_t next)
{
    size_t found = next, of_that_size = 0;
    for (size_t i = next; path->period && i-- > 0 && i + path->period > path->last_repeat;) {
        if (hops[i].bytes == hops[next].bytes && hops[i].offset == hops[next].offset)
            return i;
        if (hops[i].bytes == hops[next].bytes && of_that_size++ == 0)
            found = i;
    }
    return of_that_size == 1 ? found : next;
}

/* Hops are missing before the one at `next`. The search took them for repeats of the last few. */
static void cross_gap(struct path_names *names, struct path_state *path,
                      const struct path_state *states, const struct heap_hop *hops, size_t next)
{
    const struct heap_hop *last = &hops[next - 1];
    const struct pointee *before = &states[next - 1].pointee;
    uint32_t repeats = path->cursor.repeats;
    if (last->bytes == hops[next].bytes && before->type == path->pointee.type) {
        pass_through(names, path, last);
        if (path->cursor.repeats != repeats)
            cursor_repeat(&path->cursor, last->skipped - 1);
        return;
    }
    size_t like = find_like(path, hops, next);
    if (like < next) {
        cursor_repeat(&path->cursor, last->skipped / path->period);
        path->pointee = states[like].pointee;
        path->cursor.shape = states[like].cursor.shape;
        path->cursor.out = states[like].cursor.out;
        return;
    }
    cursor_skip(&path->cursor);
    path->pointee = (struct pointee){0};
}

static struct path_state start_at_root(struct path_names *names, const struct root_origin *origin)
{
    struct path_state path = {.cursor = cursor_at_root(&names->shapes, origin->label,
                                                       origin->meaning == OFFSET_IN_MODULE)};
    if (origin->type)
        path.pointee = fields_follow(&names->types, &path.cursor,
                                     &(struct pointee){.type = origin->type}, origin->offset);
    else if (origin->meaning != OFFSET_MEANS_NOTHING)
        path.cursor.out = (struct pointer_place){.has_offset = true, .offset = origin->offset};
    return path;
}

uint32_t path_names_add(struct path_names *names, const struct heap_chain *chain)
{
    const struct root_origin origin = origins_find(&names->origins, chain);
    struct path_state path = start_at_root(names, &origin), states[CHAIN_MAX_HOPS];
    const struct heap_hop *hops = chain->hops + origin.first_hop;
    size_t last = chain->length - origin.first_hop - 1;
    for (size_t i = 0; i < last; i++) {
        states[i] = path;
        pass_through(names, &path, &hops[i]);
        if (path.cursor.repeats != states[i].cursor.repeats) {
            path.period = path.period ? i - path.last_repeat : 1;
            path.last_repeat = i;
        }
        if (hops[i].skipped > 0)
            cross_gap(names, &path, states, hops, i + 1);
    }
    return finish(names, &path, &hops[last]);
}

const char *path_names_text(struct path_names *names, uint32_t shape)
{
    return shapes_text(&names->shapes, shape, PATH_NAMES_MAX_BYTES);
}
