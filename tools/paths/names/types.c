#include "tools/paths/names/types.h"

#include "tools/paths/names/dwarf_index.h"
#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/display_name.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/param.h>

enum { LABEL_BYTES = 48 };

void types_free(struct types *types)
{
    for (size_t i = 0; i < types->count; i++) {
        free(types->items[i]->members);
        free(types->items[i]);
    }
    free(types->items);
    map_free(&types->by_entry);
}

static enum type_kind kind_of(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return TYPE_POINTER;
    case DW_TAG_array_type:
        return TYPE_ARRAY;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return TYPE_RECORD;
    case DW_TAG_union_type:
        return TYPE_UNION;
    default:
        return TYPE_OTHER;
    }
}

static bool is_composite(enum type_kind kind)
{
    return kind == TYPE_RECORD || kind == TYPE_UNION;
}

static bool is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* Replaces a declaration by its definition, which may be in another compilation unit. */
static void complete(struct debug_module *module, Dwarf_Die *die)
{
    if (debuginfo_follow(die, DW_AT_signature, die) || dwarf_bytesize(die) > 0 ||
        !dwarf_diename(die))
        return;
    char *name = debuginfo_qualified_name(die, dwarf_diename(die));
    dwarf_index_definition(module, name, die);
    free(name);
}

static struct type *keep_type(struct types *types, struct type model)
{
    struct type *type = must_alloc(1, sizeof *type);
    *type = model;
    APPEND(types->items, types->count, types->capacity, type);
    return type;
}

static bool is_rust_enum(Dwarf_Die *record, Dwarf_Die *variants)
{
    FOR_EACH_CHILD(*variants, record)
        if (dwarf_tag(variants) == DW_TAG_variant_part)
            return true;
    return false;
}

/* Gives a type that its library keeps opaque the members that the rule knows of. */
static void make_up_members(struct types *types, struct type *type, const struct library_rule *rule)
{
    const struct type model = {TYPE_POINTER, WORD_BYTES,         type->die,
                               type->module, .is_made_up = true, .has_target = true};
    size_t capacity = 0;
    type->is_made_up = true;
    type->bytes = strlen(rule->words) * WORD_BYTES;
    for (const char *word = rule->words; *word; word++) {
        struct type *member = keep_type(types, model);
        if (*word == WORD_NUMBER)
            member->kind = TYPE_OTHER;
        if (*word == WORD_TO_POINTERS)
            member->target = keep_type(types, model);
        if (*word == WORD_TO_NODE && rule->is_node && !rule->node)
            member->target = type;
        if (*word == WORD_TO_NODE && rule->node) {
            struct type *node = member->target = keep_type(types, *type);
            node->rule = library_rule_for(rule->node);
            node->members = NULL;
            node->member_count = 0;
            make_up_members(types, node, node->rule);
        }
        APPEND(type->members, type->member_count, capacity,
               (struct type_member){"", (word - rule->words) * WORD_BYTES, member, false});
    }
}

static struct type *add_type(struct types *types, struct debug_module *module, Dwarf_Die die)
{
    struct type *type = keep_type(types, (struct type){.kind = kind_of(&die)});
    if (is_composite(type->kind))
        complete(module, &die);
    Dwarf_Die variants;
    if (type->kind == TYPE_RECORD && is_rust_enum(&die, &variants))
        type->kind = TYPE_UNION;
    type->die = die;
    type->module = module;
    type->short_name = dwarf_diename(&die);
    Dwarf_Word bytes;
    type->bytes = dwarf_aggregate_size(&die, &bytes) == 0 && bytes <= INT64_MAX ? bytes : 0;
    return type;
}

struct type *type_at(struct types *types, struct debug_module *module, Dwarf_Die *entry)
{
    Dwarf_Die die = *entry;
    const char *alias = NULL;
    for (int i = 0; is_alias(dwarf_tag(&die)); i++) {
        alias = dwarf_diename(&die) ? dwarf_diename(&die) : alias;
        if (i == TYPE_MAX_NESTING || !debuginfo_follow(&die, DW_AT_type, &die))
            return NULL;
    }
    uint32_t number = map_get(&types->by_entry, (uintptr_t)die.addr);
    struct type *type = number ? types->items[number - 1] : add_type(types, module, die);
    if (number == 0)
        map_set(&types->by_entry, (uintptr_t)die.addr, types->count);
    if (!type->short_name)
        type->short_name = alias;
    return type;
}

struct type *type_of(struct types *types, struct debug_module *module, Dwarf_Die *owner)
{
    Dwarf_Die die;
    return debuginfo_follow(owner, DW_AT_type, &die) ? type_at(types, module, &die) : NULL;
}

struct type *type_target(struct types *types, struct type *type)
{
    if (!type->has_target)
        type->target = type_of(types, type->module, &type->die);
    type->has_target = true;
    return type->target;
}

static void remove_all(char *text, const char *part)
{
    for (char *match; (match = strstr(text, part));)
        memmove(match, match + strlen(part), strlen(match + strlen(part)) + 1);
}

const char *type_label(struct debug_modules *modules, const char *name)
{
    static const char *const noise[] = {"(anonymous namespace)::", "[abi:cxx11]", "__cxx11::"};
    char *plain = must_strdup(name);
    for (size_t i = 0; i < LENGTH_OF(noise); i++)
        remove_all(plain, noise[i]);
    const char *label = debug_modules_keep(modules, display_name_fold(plain, LABEL_BYTES));
    free(plain);
    return label;
}

/* Leaves out static members, bit fields and virtual bases, which have no constant offset. The
 * members of a Rust enum are two levels down. */
static void read_members(struct types *types, struct type *type, Dwarf_Die *parent,
                         size_t *capacity)
{
    int level = dwarf_tag(parent);
    Dwarf_Die die;
    FOR_EACH_CHILD(die, parent) {
        if (level != DW_TAG_variant &&
            dwarf_tag(&die) ==
                (level == DW_TAG_variant_part ? DW_TAG_variant : DW_TAG_variant_part))
            read_members(types, type, &die, capacity);
        if ((dwarf_tag(&die) != DW_TAG_member && dwarf_tag(&die) != DW_TAG_inheritance) ||
            dwarf_hasattr(&die, DW_AT_declaration) || dwarf_hasattr(&die, DW_AT_bit_size))
            continue;
        Dwarf_Attribute place;
        Dwarf_Word offset = 0;
        if (dwarf_attr(&die, DW_AT_data_member_location, &place) &&
            dwarf_formudata(&place, &offset) != 0)
            continue;
        const char *name = dwarf_diename(&die);
        APPEND(type->members, type->member_count, *capacity,
               (struct type_member){name ? intern_text(&types->modules->texts, name) : NULL, offset,
                                    type_of(types, type->module, &die), level == DW_TAG_variant});
    }
}

struct type *type_describe(struct types *types, struct type *type)
{
    if (!type || type->is_described || !is_composite(type->kind))
        return type;
    type->is_described = true;
    char *name = debuginfo_qualified_name(&type->die, type->short_name ? type->short_name : "");
    type->is_library = library_has(name);
    if (type->short_name) {
        type->name = intern_text(&types->modules->texts, name);
        type->label = type_label(types->modules, name);
        type->rule = type->is_library ? library_rule_for(type->short_name) : NULL;
    }
    free(name);
    if (type->rule && type->rule->container && type->name[0] == '_')
        type->label = type->rule->container;
    if (type->rule && type->rule->words)
        make_up_members(types, type, type->rule);
    else
        read_members(types, type, &type->die, &(size_t){0});
    return type;
}

/* gcc leaves the arguments of some templates out, but for their part in the name. */
static struct type *sole_argument_by_name(struct types *types, struct type *type)
{
    const char *open = strchr(type->short_name, '<'), *close = strrchr(type->short_name, '>');
    if (!open || !close || close < open)
        return NULL;
    char *name = must(strndup(open + 1, close - open - 1 - (close[-1] == ' ')));
    Dwarf_Die die;
    bool is_found = dwarf_index_definition(type->module, name, &die);
    free(name);
    return is_found ? type_at(types, type->module, &die) : NULL;
}

struct type *type_template_argument(struct types *types, struct type *type, unsigned index)
{
    Dwarf_Die die;
    FOR_EACH_CHILD(die, &type->die)
        if (dwarf_tag(&die) == DW_TAG_template_type_parameter && index-- == 0)
            return type_of(types, type->module, &die);
    return type->short_name ? sole_argument_by_name(types, type) : NULL;
}

char *type_spell(struct types *types, struct type *type)
{
    char stars[TYPE_MAX_NESTING] = "";
    for (size_t i = 0;
         type && (type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY) && i + 1 < sizeof stars;
         i++, type = type_target(types, type))
        if (type->kind == TYPE_POINTER)
            stars[strlen(stars)] = '*';
    const char *name = !type ? "void" : type_describe(types, type)->label ?: type->short_name;
    if (type && type->rule && type->rule->string)
        name = type->rule->string;
    return must_format("%s%s%s", name ?: "struct", *stars ? " " : "", stars);
}

bool type_is_open_ended(struct types *types, struct type *type)
{
    for (int i = 0; i < TYPE_MAX_NESTING && type; i++) {
        if (type->kind == TYPE_ARRAY)
            return i > 0 && type_target(types, type) && type->bytes <= type->target->bytes;
        if (type->kind != TYPE_RECORD || type_describe(types, type)->member_count == 0)
            break;
        type = type->members[type->member_count - 1].type;
    }
    return false;
}

/* A member that is too small for a pointer may share its offset with another, if it is empty. */
static const struct type_member *record_member_at(struct types *types, struct type *record,
                                                  uint64_t offset)
{
    const struct type_member *found = NULL;
    for (size_t i = 0; i < record->member_count; i++) {
        const struct type_member *member = &record->members[i];
        uint64_t bytes = member->type ? member->type->bytes : 0;
        if (member->offset > offset || (found && found->offset > member->offset))
            continue;
        if (member->type && member->type->kind == TYPE_RECORD &&
            dwarf_bytesize(&member->type->die) == 0)
            continue; /* Rust's markers take no room */
        if (bytes == 0 || offset - member->offset + WORD_BYTES <= bytes ||
            (i + 1 == record->member_count && type_is_open_ended(types, record)))
            found = member;
    }
    return found;
}

/* Returns NULL unless the word is surely a pointer. Stops at a union, and then returns that. */
static struct type *pointer_at(struct types *types, struct type *type, uint64_t offset)
{
    for (int i = 0; i < TYPE_MAX_NESTING && type; i++) {
        if (type->kind == TYPE_ARRAY && type_target(types, type) && type->target->bytes) {
            type = type->target;
            offset %= type->bytes;
        } else if (type->kind == TYPE_RECORD) {
            const struct type_member *member =
                record_member_at(types, type_describe(types, type), offset);
            type = member ? member->type : NULL;
            offset -= member ? member->offset : 0;
        } else {
            return type->kind == TYPE_POINTER || type->kind == TYPE_UNION ? type : NULL;
        }
    }
    return NULL;
}

static const struct type *member_pointer_at(struct types *types, const struct type_member *member,
                                            uint64_t offset)
{
    offset -= member->offset;
    return member->type && offset < member->type->bytes ? pointer_at(types, member->type, offset)
                                                        : NULL;
}

const struct type_member *type_member_at(struct types *types, struct type *type, uint64_t offset)
{
    if (type_describe(types, type)->kind == TYPE_RECORD)
        return record_member_at(types, type, offset);
    const struct type_member *found = NULL;
    const struct type *agreed = NULL;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type_member *member = &type->members[i];
        const struct type *pointer = member_pointer_at(types, member, offset);
        if (pointer && agreed && pointer != agreed)
            return NULL;
        if (pointer && !agreed) {
            found = member;
            agreed = pointer;
        }
    }
    return found;
}

bool type_has_pointer_at(struct types *types, struct type *type, uint64_t offset)
{
    for (size_t i = 0; type->kind == TYPE_UNION && i < type->member_count; i++)
        if (member_pointer_at(types, &type->members[i], offset))
            return true;
    return false;
}

bool type_covers(const struct type *type, uint64_t offset)
{
    for (size_t i = 0; i < type->member_count; i++)
        if (type->members[i].type &&
            offset - type->members[i].offset < type->members[i].type->bytes)
            return true;
    return false;
}

bool type_is_float(struct type *type)
{
    Dwarf_Attribute attribute;
    Dwarf_Word encoding;
    return dwarf_formudata(dwarf_attr(&type->die, DW_AT_encoding, &attribute), &encoding) == 0 &&
           (encoding == DW_ATE_float || encoding == DW_ATE_complex_float);
}

bool type_is_from_c(struct type *type)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(&type->die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

bool type_is_polymorphic(struct types *types, struct type *type)
{
    for (int i = 0; i < TYPE_MAX_NESTING && type && type->kind == TYPE_RECORD; i++) {
        if (type->bytes == 0) /* compilers leave such a class to the unit that has its vtable */
            return true;
        const struct type_member *first = type_member_at(types, type, 0);
        if (!first || first->name)
            return first && text_starts_with(first->name, "_vptr");
        type = first->type;
    }
    return false;
}

static uint64_t alignment_within(struct types *types, struct type *type, int *budget)
{
    if (!type || (*budget)-- <= 0)
        return 1;
    Dwarf_Attribute attribute;
    Dwarf_Word alignment = 1;
    if (dwarf_formudata(dwarf_attr(&type->die, DW_AT_alignment, &attribute), &alignment) == 0)
        return MAX(alignment, 1);
    if (type->kind == TYPE_ARRAY)
        return alignment_within(types, type_target(types, type), budget);
    if (!is_composite(type->kind))
        return MAX(type->bytes, 1);
    for (size_t i = 0; i < type_describe(types, type)->member_count; i++) {
        uint64_t more = alignment_within(types, type->members[i].type, budget);
        alignment = MAX(alignment, more);
    }
    return alignment;
}

uint64_t type_alignment(struct types *types, struct type *type)
{
    enum { MOST_TYPES_VISITED = 4096 };
    int budget = MOST_TYPES_VISITED;
    if (type->alignment == 0)
        type->alignment = alignment_within(types, type, &budget);
    return type->alignment;
}
