#include "tools/paths/names/block_types.h"

#include "base/hash.h"
#include "base/path_notation.h"
#include "tools/paths/names/dwarf_index.h"
#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"

#include <inttypes.h>

enum {
    ARRAY_COOKIE_BYTES = 16, /* the most that new[] puts before the first element */
    ROUNDING_BYTES = 24,     /* allocators add less than this to a small request */
    /* Beyond so many, blocks keep their evident types. It bounds the memory to some 50 MiB. */
    MOST_TYPES = 200 * 1000,
};

static inline struct cached_answer *look_up(struct cached_answer *cache, uint64_t a, uint64_t b,
                                            uint64_t c)
{
    struct cached_answer *slot =
        &cache[hash_word(hash_word(a ^ b << 24) + c) % BLOCK_TYPE_CACHE_SLOTS];
    if (slot->key[0] != a || slot->key[1] != b || slot->key[2] != c)
        *slot = (struct cached_answer){.key = {a, b, c}};
    return slot;
}

static const struct field *keep_field(struct block_types *types, struct field field)
{
    return (const void *)interned_key(&types->fields, intern(&types->fields, &field, sizeof field));
}

static struct field unknown_field(struct hop hop)
{
    return (struct field){.route = {1, {hop}}, .kind = FIELD_UNKNOWN};
}

/* A container keeps the pointers of the elements that it has dropped, and those often leaked. */
static struct field spare_field(void)
{
    static const char label[] = "(unused capacity)";
    return (struct field){.route = {1, {{HOP_FIELD, (uintptr_t)label, label, NULL}}},
                          .kind = FIELD_SPARE};
}

/* The field of words that lie outside a block's object. */
static struct field field_beyond(struct block_types *types, const struct block_layout *layout)
{
    struct type *type = layout->object.type;
    if (type && type->rule && type->rule->has_children)
        return (struct field){.pointee = layout->object, .kind = FIELD_POINTER};
    if (layout->object.place == PLACE_NODE)
        return (struct field){.kind = FIELD_DATA};
    if (layout->class && !type) {
        const struct dynamic_class *class = &types->classes->items[layout->class - 1];
        return unknown_field((struct hop){HOP_CLASS, (uintptr_t) class->name, class->label, NULL});
    }
    struct field field =
        unknown_field((struct hop){HOP_SIZE, .kind = MIN(layout->bytes, HOP_EXACT_BYTES + 1)});
    if (type && layout->start == 0 && layout->bytes < type->bytes + ROUNDING_BYTES &&
        type->kind == TYPE_RECORD && !dwarf_index_is_extended(type->module, type->short_name ?: ""))
        field.kind = FIELD_DATA;
    return field;
}

static uint32_t add_type(struct block_types *types, struct block_layout layout)
{
    size_t count = types->layouts.count;
    uint32_t number = intern(&types->layouts, &layout, sizeof layout) + 1;
    if (number <= count)
        return number;
    GROW(types->items, types->capacity, number + 1);
    struct type *object = type_describe(types->types, layout.object.type);
    struct block_type *type = &types->items[number];
    *type = (struct block_type){
        .layout = layout,
        .object_number = intern(&types->objects, &layout.object, sizeof layout.object) + 1,
        .untyped = keep_field(types, field_beyond(types, &layout)),
        .is_open_ended = object && type_is_open_ended(types->types, object),
    };
    if (!object)
        type->kind = type->untyped->route.hops[0].kind;
    else if (layout.object.place != PLACE_NODE)
        type->kind = (uintptr_t)object->name;
    return number;
}

uint32_t block_types_evident(struct block_types *types, uint64_t bytes, uint64_t vtable)
{
    struct cached_answer *cached = look_up(types->evident_cache, bytes, vtable, 0);
    if (cached->value)
        return cached->value;
    struct block_layout layout = {.bytes = bytes, .used_bytes = bytes};
    layout.class = vtable && vtable % WORD_BYTES == 0 ? classes_find(types->classes, vtable) : 0;
    const struct dynamic_class *class =
        layout.class ? &types->classes->items[layout.class - 1] : NULL;
    if (class && class->type && class->type->bytes > 0) {
        layout.object.type = class->type;
        layout.is_array = class->start == 0 && bytes >= 2 * class->type->bytes + ROUNDING_BYTES;
    }
    layout.start = class ? class->start : 0;
    return cached->value = add_type(types, layout);
}

/* Whether the memory after an object holds more of its type. It might instead be the rest of a
 * struct that the object is a member of. */
static bool is_array(const struct block_layout *layout)
{
    struct type *type = layout->object.type;
    if (layout->object.place != PLACE_ALONE)
        return layout->object.place == PLACE_ELEMENTS;
    if (type->kind != TYPE_RECORD && type->kind != TYPE_UNION)
        return layout->start == 0 || type->bytes == 1;
    if (layout->bytes - layout->start < type->bytes + MAX(type->bytes, ROUNDING_BYTES) ||
        layout->start > (type_is_from_c(type) ? 0 : ARRAY_COOKIE_BYTES) ||
        (type->rule && type->rule->is_node))
        return false;
    return !type->short_name || !dwarf_index_is_extended(type->module, type->short_name);
}

static uint32_t type_of_target(struct block_types *types, uint32_t evident,
                               const struct field *field, uint64_t entry)
{
    struct block_layout layout = types->items[evident].layout;
    const struct pointee *pointee = &field->pointee;
    uint64_t bytes = pointee_bytes(pointee);
    /* A vtable knows better than a pointer, which may be to a base class or a control block. */
    bool has_class = layout.class && pointee->place == PLACE_ALONE &&
                     (layout.object.type || type_is_polymorphic(types->types, pointee->type));
    if (has_class || types->layouts.count >= MOST_TYPES ||
        (pointee->place == PLACE_NODE && entry > 0))
        return evident;
    layout.object = *pointee;
    layout.start = entry < WORD_BYTES ? 0 : entry; /* the low bits of a pointer may be flags */
    if (pointee->place != PLACE_ELEMENTS && bytes > 1 && layout.start + bytes > layout.bytes)
        return evident;
    layout.is_array = is_array(&layout) && !type_is_open_ended(types->types, pointee->type);
    if (layout.is_array && bytes > 0)
        layout.start %= bytes;
    if (field->length_form == LENGTH_BEFORE_POINTER)
        layout.used_bytes = entry;
    return add_type(types, layout);
}

uint32_t block_types_of_target(struct block_types *types, uint32_t evident,
                               const struct field *field, uint64_t entry)
{
    if (field->kind != FIELD_POINTER)
        return evident;
    struct cached_answer *cached = look_up(types->target_cache, (uintptr_t)field, evident, entry);
    if (!cached->value)
        cached->value = type_of_target(types, evident, field, entry);
    return cached->value;
}

uint32_t block_types_trim(struct block_types *types, uint32_t type, const struct field *field,
                          uint64_t address)
{
    struct target *target = types->types->modules->target;
    struct block_layout layout = types->items[type].layout;
    uint64_t length = target_word(target, address + field->length_distance);
    layout.used_bytes = field->length_form == LENGTH_BY_END
                            ? length - target_word(target, address)
                            : length * pointee_bytes(&field->pointee);
    bool is_useful = layout.used_bytes < layout.bytes && types->layouts.count < MOST_TYPES / 2;
    return is_useful ? add_type(types, layout) : type;
}

static struct field find_field(struct block_types *types, const struct pointee *object,
                               uint64_t offset)
{
    if (object->place != PLACE_NODE)
        return fields_find(types->types, object, offset);
    if (offset < object->value_offset)
        return (struct field){.pointee = *object, .kind = FIELD_POINTER};
    return fields_find(types->types, &(struct pointee){.type = object->value},
                       offset - object->value_offset);
}

const struct field *block_types_field(struct block_types *types, uint32_t number, uint64_t offset)
{
    const struct block_type *type = &types->items[number];
    const struct block_layout *layout = &type->layout;
    uint64_t bytes = pointee_bytes(&layout->object), inside = offset - layout->start;
    bool is_spare = offset >= layout->used_bytes;
    if (offset < layout->start || bytes == 0 ||
        (inside >= bytes && !layout->is_array && !type->is_open_ended))
        return type->untyped;
    if (inside >= bytes && layout->is_array)
        inside %= bytes;
    struct cached_answer *cached =
        look_up(types->field_cache, type->object_number, inside, is_spare);
    if (!cached->value) {
        struct field field = is_spare ? spare_field() : find_field(types, &layout->object, inside);
        cached->value = (uintptr_t)keep_field(types, field);
    }
    return (const struct field *)cached->value;
}

const struct field *block_types_root_field(struct block_types *types,
                                           const struct root_origin *origin)
{
    struct type *type = origin->type;
    uint64_t offset = type ? origin->offset : 0;
    if (type && type->kind == TYPE_ARRAY && type_target(types->types, type) && type->target->bytes)
        offset %= type->target->bytes;
    struct cached_answer *cached =
        look_up(types->field_cache, (uintptr_t)type, offset, 2 + origin->meaning);
    if (cached->value)
        return (const struct field *)cached->value;
    struct field field = {.kind = FIELD_UNKNOWN};
    if (type)
        field = fields_find(types->types, &(struct pointee){.type = type}, offset);
    else if (origin->meaning != OFFSET_MEANS_NOTHING)
        field = unknown_field(
            (struct hop){.form = origin->meaning == OFFSET_IN_MODULE ? HOP_MODULE : HOP_VARIABLE});
    cached->value = (uintptr_t)keep_field(types, field);
    return (const struct field *)cached->value;
}

static char *name_of(struct block_types *types, const struct block_type *type)
{
    const struct block_layout *layout = &type->layout;
    const struct pointee *object = &layout->object;
    if (object->owner && object->type) {
        bool is_text = object->type->bytes == 1 && !strchr(object->owner, '<');
        if (object->place == PLACE_ELEMENTS && !object->value_offset)
            return must_format(is_text ? "text of %s" : "elements of %s", object->owner);
        return must_format(object->place == PLACE_ELEMENTS ? "buckets of %s" : "node of %s",
                           object->owner);
    }
    bool is_member = !layout->is_array && !layout->class && !type->is_open_ended &&
                     layout->bytes >= 2 * pointee_bytes(object) + ROUNDING_BYTES;
    if (object->type && !is_member) {
        char *element =
            type_spell(types->types, object->place == PLACE_NODE ? object->value : object->type);
        char *name = must_format(layout->is_array ? "%s[]" : "%s", element);
        free(element);
        return name;
    }
    if (layout->class)
        return must_strdup(types->classes->items[layout->class - 1].label);
    return must_format(PATH_SIZE_OPEN "%" PRIu64 PATH_SIZE_UNIT PATH_SIZE_CLOSE, layout->bytes);
}

const char *block_types_name(struct block_types *types, uint32_t number)
{
    struct block_type *type = &types->items[number];
    if (!type->name)
        type->name = debug_modules_keep(types->types->modules, name_of(types, type));
    return type->name;
}

void block_types_free(struct block_types *types)
{
    free(types->items);
    interner_free(&types->layouts);
    interner_free(&types->objects);
    interner_free(&types->fields);
}
