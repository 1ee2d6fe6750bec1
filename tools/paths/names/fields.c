#include "tools/paths/names/fields.h"

#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"

#include <string.h>
#include <sys/param.h>

struct descent {
    struct types *types;
    struct type *type; /* NULL once it is unknown */
    uint64_t offset;
    struct field field;
    struct type *element; /* what the container's untyped pointer points to, or NULL */
    bool in_user_type;    /* the last hop is of the user's type that `type` is a part of */
    bool is_base, is_weak, is_string;
};

/* A route that is full keeps its beginning and its end. */
static void add_hop(struct route *route, enum hop_form form, const char *kind, const char *label)
{
    route->length = MIN(route->length + 1, ROUTE_MOST_HOPS);
    route->hops[route->length - 1] = (struct hop){form, (uintptr_t)kind, label, NULL};
}

/* For a word that no one member explains. */
static enum field_kind kind_between_members(struct descent *descent)
{
    if (type_has_pointer_at(descent->types, descent->type, descent->offset))
        return FIELD_OPAQUE;
    return type_covers(descent->type, descent->offset) ? FIELD_DATA : FIELD_UNKNOWN;
}

static void take_member(struct descent *descent, const struct type_member *member)
{
    if (!member)
        descent->field.kind = kind_between_members(descent);
    descent->type = member ? member->type : NULL;
    descent->offset -= member ? member->offset : 0;
    descent->is_base = member && (!member->name || member->is_variant);
}

static void note_length(struct descent *descent)
{
    struct field *field = &descent->field;
    const struct type *type = descent->type;
    field->length_form = type->rule->length;
    if (field->length_form == LENGTH_BY_END) {
        field->length_distance = WORD_BYTES;
        if (descent->offset != 0)
            field->length_form = LENGTH_UNKNOWN;
    }
    for (size_t i = 0; field->length_form == LENGTH_BY_COUNT && i < type->member_count; i++)
        if (type->members[i].name && strcmp(type->members[i].name, "len") == 0)
            field->length_distance = (int16_t)(type->members[i].offset - descent->offset);
}

/* With what it holds, and without its allocator and the like: `std::map<int, Account>`. */
static const char *container_label(struct types *types, struct type *type)
{
    const char *container = type->rule->container;
    struct type *first = type_template_argument(types, type, 0);
    if (!first)
        return container;
    struct type *second =
        strcasestr(type->rule->name, "map") ? type_template_argument(types, type, 1) : NULL;
    char *key = type_spell(types, first), *value = second ? type_spell(types, second) : NULL;
    char *label = must_format("%s<%s%s%s>", container, key, value ? ", " : "", value ?: "");
    free(key);
    free(value);
    return debug_modules_keep(types->modules, label);
}

static void apply_rule(struct descent *descent, const struct library_rule *rule)
{
    struct type *type = descent->type;
    struct pointee *pointee = &descent->field.pointee;
    descent->is_weak |= rule->is_weak;
    if (rule->string || (rule->container && !descent->is_string)) {
        descent->is_string = rule->string;
        pointee->owner = rule->string ?: container_label(descent->types, type);
        pointee->place = PLACE_ELEMENTS;
        if (rule->container)
            add_hop(&descent->field.route, HOP_CONTAINER, type->name, rule->container);
        pointee->is_map = rule->has_map;
        note_length(descent);
    }
    if (rule->hides_element)
        descent->element = type_template_argument(descent->types, type, 0);
    if (rule->link_bytes) {
        struct type *value = type_template_argument(descent->types, type, rule->value_argument);
        pointee->value = value;
        pointee->value_offset =
            roundup(rule->link_bytes, value ? type_alignment(descent->types, value) : 1);
    }
}

static void enter_library_type(struct descent *descent)
{
    struct type *type = descent->type;
    descent->in_user_type = false;
    if (type->rule)
        apply_rule(descent, type->rule);
    if (type->rule && type->rule->is_storage)
        descent->type = type_template_argument(descent->types, type, 0);
    else
        take_member(descent, type_member_at(descent->types, type, descent->offset));
}

/* A base class, and a struct with no name, are part of what they are in. */
static void enter_user_type(struct descent *descent)
{
    static const char unnamed[] = "struct";
    struct type *type = descent->type;
    struct field *field = &descent->field;
    if (!descent->in_user_type || (type->name && !descent->is_base))
        add_hop(&field->route, HOP_FIELD, type->name ?: unnamed, type->label ?: unnamed);
    descent->in_user_type = true;
    descent->is_string = false;
    descent->element = NULL;
    field->pointee = (struct pointee){0};
    field->length_form = LENGTH_UNKNOWN;

    struct hop *hop = &field->route.hops[field->route.length - 1];
    const struct type_member *member = type_member_at(descent->types, type, descent->offset);
    if (member && member->name && hop->field)
        hop->field = debug_modules_keep(descent->types->modules,
                                        must_format("%s.%s", hop->field, member->name));
    else if (member && member->name)
        hop->field = member->name;
    else if (!member && !hop->field)
        hop->form = HOP_CLASS;
    take_member(descent, member);
}

/* A container's allocator may have pointers too, which are not to its nodes. */
static void follow_pointer(struct descent *descent)
{
    struct pointee *pointee = &descent->field.pointee;
    struct type *target = descent->element ?: type_target(descent->types, descent->type);
    pointee->type = type_describe(descent->types, target);
    if (pointee->value_offset && target && target->kind != TYPE_POINTER) {
        if (!target->short_name || !strcasestr(target->short_name, "_node"))
            *pointee = (struct pointee){.type = target};
        else if (pointee->value)
            pointee->place = PLACE_NODE;
        else
            *pointee = (struct pointee){0};
    }
    if (target && target->kind != TYPE_POINTER)
        pointee->is_map = false;
    if (!pointee->value_offset && target && target->rule && target->rule->is_node)
        pointee->place = PLACE_ALONE;
    else if (target && target->is_made_up && target->kind == TYPE_POINTER)
        pointee->place = PLACE_ELEMENTS;
    bool is_known = pointee->type && (pointee->type->bytes > 0 || pointee->place == PLACE_NODE);
    descent->field.kind = descent->is_weak ? FIELD_WEAK : is_known ? FIELD_POINTER : FIELD_OPAQUE;
}

static enum field_kind kind_of_scalar(struct type *type)
{
    if (type->bytes == 1)
        return FIELD_BYTES;
    return type->bytes >= WORD_BYTES && !type_is_float(type) ? FIELD_NUMBER : FIELD_DATA;
}

struct field fields_find(struct types *types, const struct pointee *object, uint64_t offset)
{
    struct descent descent = {types, object->type, offset, .field.kind = FIELD_UNKNOWN};
    /* A hash table's buckets and a deque's map point on to more of the same container. */
    if (object->type->kind == TYPE_POINTER && (object->value_offset || object->is_map)) {
        descent.field.pointee = *object;
        descent.field.pointee.is_map = false;
    }
    for (int i = 0; i < TYPE_MAX_NESTING && descent.type; i++) {
        struct type *type = type_describe(types, descent.type);
        if (type->kind == TYPE_POINTER && descent.offset == 0) {
            follow_pointer(&descent);
            return descent.field;
        }
        if (type->kind == TYPE_POINTER || type->kind == TYPE_OTHER) {
            descent.field.kind = type->kind == TYPE_OTHER ? kind_of_scalar(type) : FIELD_DATA;
            break;
        }
        if (type->kind == TYPE_ARRAY) {
            struct type *element = type_target(types, type);
            descent.type = element && element->bytes ? element : NULL;
            descent.offset = descent.type ? descent.offset % element->bytes : 0;
        } else if (type->is_library) {
            enter_library_type(&descent);
        } else {
            enter_user_type(&descent);
        }
    }
    return (struct field){.route = descent.field.route, .kind = descent.field.kind};
}
