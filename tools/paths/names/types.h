/* The program's types, as far as paths need them. Each is read from DWARF when it is first asked
 * for, without its typedefs and qualifiers. NULL stands for void, and for what is not known. */
#ifndef TOOLS_PATHS_NAMES_TYPES_H
#define TOOLS_PATHS_NAMES_TYPES_H

#include "tools/paths/names/debug_modules.h"

/* Bounds every descent into a type, since damaged DWARF may have one contain itself. */
enum { TYPE_MAX_NESTING = 64 };

enum type_kind { TYPE_OTHER, TYPE_POINTER, TYPE_ARRAY, TYPE_RECORD, TYPE_UNION };

struct type_member {
    const char *name; /* NULL for a base class, and for a struct or union with no name */
    uint64_t offset;
    struct type *type;
    bool is_variant; /* of a Rust enum, which is read as a union */
};

struct type {
    enum type_kind kind;
    uint64_t bytes; /* 0 if unknown */
    Dwarf_Die die;
    struct debug_module *module;
    bool is_made_up;        /* from a library's rule, and not from DWARF */
    const char *short_name; /* as DWARF has it, or from a typedef; may be NULL */

    /* Of a record or a union, and set by type_describe(). */
    bool is_described;
    const char *name;                /* qualified; NULL if it has none */
    const char *label;               /* the same, for people */
    bool is_library;                 /* of a standard library, whose members are not shown */
    const struct library_rule *rule; /* may be NULL */
    struct type_member *members;
    size_t member_count;

    uint64_t alignment; /* 0 until it is asked for */
    bool has_target;
    struct type *target;
};

/* Set `modules`, and zero the rest. */
struct types {
    struct debug_modules *modules;
    struct type **items;
    size_t count, capacity;
    struct map by_entry;
};

void types_free(struct types *types);

struct type *type_at(struct types *types, struct debug_module *module, Dwarf_Die *entry);
/* The type of a variable, a parameter or a member. */
struct type *type_of(struct types *types, struct debug_module *module, Dwarf_Die *owner);

/* What a pointer points to, or an array's element. */
struct type *type_target(struct types *types, struct type *type);
/* Returns `type`. It does nothing unless that is a record or a union. */
struct type *type_describe(struct types *types, struct type *type);
struct type *type_template_argument(struct types *types, struct type *type, unsigned index);

/* The member of a record that the word at this offset is in, or NULL. Of a union's members it is
 * one that has a pointer there, unless they disagree on its type. */
const struct type_member *type_member_at(struct types *types, struct type *type, uint64_t offset);
/* Whether any member of a union has a pointer there. */
bool type_has_pointer_at(struct types *types, struct type *type, uint64_t offset);
/* Whether any member of a described record or union has the byte at this offset. */
bool type_covers(const struct type *type, uint64_t offset);
bool type_is_float(struct type *type);
/* Whether it is from a unit of C, where an array has no header before it. */
bool type_is_from_c(struct type *type);
/* Whether an object of the type begins with the address of a vtable. */
bool type_is_polymorphic(struct types *types, struct type *type);
/* Whether it ends in an array that may be longer than it says. */
bool type_is_open_ended(struct types *types, struct type *type);
uint64_t type_alignment(struct types *types, struct type *type);

/* Such as `Account *`, as a new string. An array is given as its element. */
char *type_spell(struct types *types, struct type *type);
/* A qualified name of a type or a variable, made short. It lasts as long as `modules`. */
const char *type_label(struct debug_modules *modules, const char *name);

#endif
