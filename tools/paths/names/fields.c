#include "tools/paths/names/fields.h"

#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"

#include <string.h>
#include <sys/param.h>

struct descent {
    struct types *types;
    struct shape_cursor *cursor;
    struct type *type; /* NULL once it is unknown */
    uint64_t offset;
    struct pointee pointee;
    bool in_user_type; /* the cursor is at the user's type that `type` is a part of */
    bool is_base;
};

static void take_member(struct descent *descent, const struct type_member *member)
{
    descent->type = member ? member->type : NULL;
    descent->offset -= member ? member->offset : 0;
    descent->is_base = member && !member->name;
}

static void enter_library_type(struct descent *descent)
{
    struct type *type = descent->type;
    const struct library_rule *rule = type->rule;
    descent->in_user_type = false;
    descent->pointee.is_in_library = true;
    if (rule && rule->container)
        cursor_enter(descent->cursor, rule->container, type->name);
    if (rule && rule->is_storage) {
        descent->type = type_template_argument(descent->types, type, 0);
        return;
    }
    if (rule && rule->link_bytes) {
        struct type *value = type_template_argument(descent->types, type, rule->value_argument);
        descent->pointee.value = value;
        descent->pointee.value_offset =
            value ? roundup(rule->link_bytes, type_alignment(descent->types, value))
                  : rule->link_bytes;
    }
    take_member(descent, type_member_at(descent->types, type, descent->offset));
}

/* A base class, and a struct with no name, are part of what they are in. */
static void enter_user_type(struct descent *descent)
{
    static const char unnamed[] = "struct";
    struct type *type = descent->type;
    struct pointer_place *out = &descent->cursor->out;
    if (!descent->in_user_type || (type->name && !descent->is_base))
        cursor_enter(descent->cursor, type->name ? type->label : unnamed,
                     type->name ? type->name : unnamed);
    descent->in_user_type = true;
    descent->pointee = (struct pointee){0};

    const struct type_member *member = type_member_at(descent->types, type, descent->offset);
    if (member && member->name && out->field)
        out->field = debug_modules_keep(descent->types->modules,
                                        must_format("%s.%s", out->field, member->name));
    else if (member && member->name)
        out->field = member->name;
    else if (!member && !out->field && !descent->is_base)
        *out = (struct pointer_place){.has_offset = true, .offset = descent->offset};
    take_member(descent, member);
}

/* A container's allocator may have pointers too, which are not to its nodes. */
static struct pointee follow_pointer(struct descent *descent)
{
    struct pointee pointee = descent->pointee;
    struct type *target = pointee.type = type_target(descent->types, descent->type);
    if (!pointee.value_offset || !target || target->kind == TYPE_POINTER)
        return pointee;
    pointee.is_node = target->short_name && strcasestr(target->short_name, "_node");
    if (pointee.is_node && !pointee.value)
        return (struct pointee){0};
    if (!pointee.is_node)
        pointee.value = NULL;
    return pointee;
}

struct pointee fields_follow(struct types *types, struct shape_cursor *cursor,
                             const struct pointee *object, uint64_t offset)
{
    struct descent descent = {
        .types = types, .cursor = cursor, .type = object->type, .offset = offset};
    if (object->type->kind == TYPE_POINTER)
        descent.pointee = *object;
    for (int i = 0; i < TYPE_MAX_NESTING && descent.type && descent.type->kind != TYPE_OTHER; i++) {
        struct type *type = type_describe(types, descent.type);
        if (type->kind == TYPE_POINTER)
            return descent.offset == 0 ? follow_pointer(&descent) : (struct pointee){0};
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
    return (struct pointee){0};
}
