#include "tools/paths/names/dwarf_index.h"

#include "tools/support/memory.h"

#include <dwarf.h>
#include <stdlib.h>

/* Bounds the recursion over a damaged file. */
enum { MAX_NESTING = 64 };

#define AMBIGUOUS UINT32_MAX

/* The maps lead to `entries`, counted from 1. Names are known by their hashes. */
struct dwarf_index {
    Dwarf_Die *entries;
    size_t count, capacity;
    struct map variables[2]; /* by whether they are a thread's */
    struct map definitions;
    struct map extended;
};

/* FNV-1a, since it can go on from the hash of a scope. */
#define HASH_OF_NOTHING UINT64_C(0xcbf29ce484222325)
static uint64_t hash_more(uint64_t hash, const char *text)
{
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
    return hash;
}

static uint32_t add_entry(struct dwarf_index *index, const Dwarf_Die *die)
{
    APPEND(index->entries, index->count, index->capacity, *die);
    return index->count;
}

static void add_variable(struct dwarf_index *index, Dwarf_Die *die)
{
    Dwarf_Attribute location, indexed;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, DW_AT_location, &location) ||
        dwarf_getlocation(&location, &steps, &count) != 0 || count == 0)
        return;
    uint8_t first = steps[0].atom, last = steps[count - 1].atom;
    bool is_tls = last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address;
    bool is_indexed = first == DW_OP_addrx || first == DW_OP_GNU_addr_index ||
                      first == DW_OP_constx || first == DW_OP_GNU_const_index;
    if (count != 1U + is_tls || (!is_tls && !is_indexed && first != DW_OP_addr))
        return;
    Dwarf_Addr address = steps[0].number;
    if (is_indexed &&
        (dwarf_getlocation_attr(&location, steps, &indexed) != 0 ||
         (dwarf_formaddr(&indexed, &address) != 0 && dwarf_formudata(&indexed, &address) != 0)))
        return;
    map_set(&index->variables[is_tls], address, add_entry(index, die));
}

static void note_first_member(struct dwarf_index *index, Dwarf_Die *record)
{
    Dwarf_Die member, type;
    bool more = dwarf_child(record, &member) == 0;
    while (more && dwarf_tag(&member) != DW_TAG_member && dwarf_tag(&member) != DW_TAG_inheritance)
        more = dwarf_siblingof(&member, &member) == 0;
    if (more && debuginfo_follow(&member, DW_AT_type, &type) &&
        dwarf_peel_type(&type, &type) == 0 && dwarf_diename(&type))
        map_set(&index->extended, hash_more(HASH_OF_NOTHING, dwarf_diename(&type)), 1);
}

static bool look_alike(Dwarf_Die *a, Dwarf_Die *b)
{
    int lines[2] = {0};
    dwarf_decl_line(a, &lines[0]);
    dwarf_decl_line(b, &lines[1]);
    return dwarf_bytesize(a) == dwarf_bytesize(b) && lines[0] == lines[1];
}

static void add_definition(struct dwarf_index *index, Dwarf_Die *die, uint64_t name)
{
    uint32_t known = map_get(&index->definitions, name);
    if (known == 0) {
        map_set(&index->definitions, name, add_entry(index, die));
        note_first_member(index, die);
    } else if (known != AMBIGUOUS && !look_alike(&index->entries[known - 1], die)) {
        map_set(&index->definitions, name, AMBIGUOUS);
    }
}

/* A nested class may be defined outside the scope that declares it. */
static uint64_t hash_of_record(Dwarf_Die *die, uint64_t scope, const char *name)
{
    if (!dwarf_hasattr(die, DW_AT_specification))
        return hash_more(scope, name);
    char *qualified = debuginfo_qualified_name(die, name);
    uint64_t hash = hash_more(HASH_OF_NOTHING, qualified);
    free(qualified);
    return hash;
}

static void add_scope(struct dwarf_index *index, Dwarf_Die *parent, uint64_t scope, int depth);

static void add_record(struct dwarf_index *index, Dwarf_Die *die, uint64_t scope, int depth)
{
    const char *name = dwarf_diename(die);
    bool is_definition = dwarf_bytesize(die) > 0;
    uint64_t hash = name ? hash_of_record(die, scope, name) : scope;
    if (is_definition && name)
        add_definition(index, die, hash);
    else if (is_definition)
        note_first_member(index, die);
    add_scope(index, die, hash_more(hash, "::"), depth + 1);
}

static void add_scope(struct dwarf_index *index, Dwarf_Die *parent, uint64_t scope, int depth)
{
    Dwarf_Die die;
    for (bool more = depth < MAX_NESTING && dwarf_child(parent, &die) == 0; more;
         more = dwarf_siblingof(&die, &die) == 0) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable) {
            add_variable(index, &die);
        } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                   tag == DW_TAG_union_type) {
            add_record(index, &die, scope, depth);
        } else if (tag == DW_TAG_namespace) {
            const char *name = dwarf_diename(&die);
            uint64_t hash = hash_more(scope, name ? name : "(anonymous namespace)");
            add_scope(index, &die, hash_more(hash, "::"), depth + 1);
        } else if ((tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration)) ||
                   tag == DW_TAG_lexical_block) {
            /* For its static variables. Its types have no name outside. */
            add_scope(index, &die, hash_more(scope, "()::"), depth + 1);
        }
    }
}

static void add_units(struct dwarf_index *index, Dwarf *dwarf)
{
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split) == 0;)
        add_scope(index, type == DW_UT_skeleton && split.cu ? &split : &die, HASH_OF_NOTHING, 0);
}

static struct dwarf_index *index_of(struct debug_module *module)
{
    if (module->index)
        return module->index;
    module->index = must_alloc(1, sizeof *module->index);
    if (module->debuginfo) {
        Dwarf *dwarf = debuginfo_dwarf(module->debuginfo);
        add_units(module->index, dwarf);
        add_units(module->index, dwarf_getalt(dwarf));
    }
    return module->index;
}

static bool get_entry(const struct dwarf_index *index, uint32_t number, Dwarf_Die *found)
{
    if (number == 0 || number == AMBIGUOUS)
        return false;
    *found = index->entries[number - 1];
    return true;
}

bool dwarf_index_variable(struct debug_module *module, uint64_t address, bool is_tls,
                          Dwarf_Die *found)
{
    const struct dwarf_index *index = index_of(module);
    return get_entry(index, map_get(&index->variables[is_tls], address), found);
}

bool dwarf_index_definition(struct debug_module *module, const char *qualified_name,
                            Dwarf_Die *found)
{
    const struct dwarf_index *index = index_of(module);
    return get_entry(
        index, map_get(&index->definitions, hash_more(HASH_OF_NOTHING, qualified_name)), found);
}

bool dwarf_index_is_extended(struct debug_module *module, const char *name)
{
    return map_get(&index_of(module)->extended, hash_more(HASH_OF_NOTHING, name));
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    free(index->entries);
    map_free(&index->variables[0]);
    map_free(&index->variables[1]);
    map_free(&index->definitions);
    map_free(&index->extended);
    free(index);
}
