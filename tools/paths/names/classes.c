/* In the Itanium ABI an object points into its vtable, at the first function. The word before that
 * points to the type_info, and the one before is the offset to the whole object. A type_info is an
 * object too, and its second word points to the mangled name. */
#include "tools/paths/names/classes.h"

#include "tools/paths/names/dwarf_index.h"
#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/display_name.h"

#include <dwarf.h>
#include <stdlib.h>

enum { MAX_NAME_BYTES = 4096, FUNCTIONS_TRIED = 16 };

#define NO_CLASS UINT32_MAX

static bool read_type_name(const struct debug_modules *modules, uint64_t vtable,
                           char name[static MAX_NAME_BYTES])
{
    uint64_t info = target_word(modules->target, vtable - WORD_BYTES);
    uint64_t text = info ? target_word(modules->target, info + WORD_BYTES) : 0;
    for (size_t i = 0; text && i < MAX_NAME_BYTES; i++) {
        if (!target_peek(modules->target, text + i, &name[i], 1))
            break;
        if (name[i] == '\0')
            return i > 0;
    }
    return false;
}

/* The mangled name of the class as a new string, or NULL. */
static char *mangled_name(struct debug_modules *modules, struct debug_module *module,
                          uint64_t vtable)
{
    char name[MAX_NAME_BYTES];
    uint64_t info = target_word(modules->target, vtable - WORD_BYTES);
    if (info == 0) { /* as with -fno-rtti */
        const char *symbol = symtab_find(&module->objects, vtable - WORD_BYTES - module->bias);
        return symbol && text_starts_with(symbol, "_ZTV") ? must_strdup(symbol + strlen("_ZTV"))
                                                          : NULL;
    }
    if (!read_type_name(modules, target_word(modules->target, info), name) ||
        !text_starts_with(name, "N10__cxxabiv1") || !read_type_name(modules, vtable, name))
        return NULL;
    return must_strdup(name + (name[0] == '*')); /* which marks a class that is local to its file */
}

static char *demangle(const char *mangled)
{
    static const char preamble[] = "typeinfo name for ";
    char *symbol = must_format("_ZTS%s", mangled), *text = display_name_from_symbol(symbol);
    char *name = must_strdup(text_starts_with(text, preamble) ? text + strlen(preamble) : mangled);
    free(text);
    free(symbol);
    return name;
}

static bool is_method_of(Dwarf_Die *function, const char *mangled)
{
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    if (!symbol || !text_starts_with(symbol, "_ZN"))
        return false;
    symbol += strlen("_ZN");
    bool is_nested = mangled[0] == 'N' && mangled[1]; /* and so between N and E */
    return strncmp(symbol + (*symbol == 'K'), mangled + is_nested,
                   strlen(mangled) - (is_nested ? 2 : 0)) == 0;
}

/* DWARF and the demangler spell template arguments differently, but the class's own virtual
 * functions lead to it by their `this`. */
static struct type *type_from_methods(struct types *types, uint64_t vtable, const char *mangled)
{
    for (uint64_t i = 0; i < FUNCTIONS_TRIED; i++) {
        uint64_t code = target_word(types->modules->target, vtable + i * WORD_BYTES);
        struct debug_module *module = debug_modules_at(types->modules, code);
        Dwarf_Die function, die;
        if (!module || !module->debuginfo ||
            !debuginfo_function(module->debuginfo, code - module->bias, &function) ||
            !is_method_of(&function, mangled))
            continue;
        bool more = dwarf_child(&function, &die) == 0;
        while (more && dwarf_tag(&die) != DW_TAG_formal_parameter)
            more = dwarf_siblingof(&die, &die) == 0;
        struct type *pointer = more ? type_of(types, module, &die) : NULL;
        if (pointer && pointer->kind == TYPE_POINTER)
            return type_target(types, pointer);
    }
    return NULL;
}

static struct type *type_from_name(struct types *types, struct debug_module *module,
                                   const char *name)
{
    Dwarf_Die die;
    return dwarf_index_definition(module, name, &die) ? type_at(types, module, &die) : NULL;
}

static bool identify(struct types *types, struct debug_module *module, uint64_t vtable,
                     struct dynamic_class *class)
{
    struct debug_modules *modules = types->modules;
    if (target_word(modules->target, vtable - 2 * WORD_BYTES) != 0)
        return false;
    char *mangled = mangled_name(modules, module, vtable);
    if (!mangled)
        return false;
    class->name = debug_modules_keep(modules, demangle(mangled));
    class->type = type_from_methods(types, vtable, mangled);
    free(mangled);
    if (!class->type)
        class->type = type_from_name(types, module, class->name);

    unsigned offset;
    char *shared = library_shared_object(class->name, &offset);
    if (shared) {
        class->name = debug_modules_keep(modules, shared);
        struct type *inner = class->type ? type_template_argument(types, class->type, 0) : NULL;
        class->type = inner ?: type_from_name(types, module, class->name);
        class->start = roundup(offset, class->type ? type_alignment(types, class->type) : 1);
    }
    class->label = type_label(modules, class->name);
    return true;
}

uint32_t classes_find(struct classes *classes, uint64_t vtable)
{
    struct debug_modules *modules = classes->types->modules;
    uint32_t number = map_get(&classes->by_vtable, vtable);
    struct debug_module *module = number == 0 ? debug_modules_at(modules, vtable) : NULL;
    if (module) {
        GROW(classes->items, classes->capacity, classes->count + 1);
        bool is_class = identify(classes->types, module, vtable, &classes->items[classes->count]);
        number = is_class ? ++classes->count : NO_CLASS;
        map_set(&classes->by_vtable, vtable, number);
    }
    return number == NO_CLASS ? 0 : number;
}

void classes_free(struct classes *classes)
{
    free(classes->items);
    map_free(&classes->by_vtable);
}
