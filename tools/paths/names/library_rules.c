#include "tools/paths/names/library_rules.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <string.h>

#define STD(type)                                 \
    {                                             \
        .name = #type, .container = "std::" #type \
    }

static const struct library_rule rules[] = {
    STD(vector),
    STD(deque),
    STD(list),
    STD(forward_list),
    STD(map),
    STD(multimap),
    STD(set),
    STD(multiset),
    STD(unordered_map),
    STD(unordered_multimap),
    STD(unordered_set),
    STD(unordered_multiset),
    STD(function),
    STD(any),

    /* libstdc++ */
    {.name = "_Rb_tree", .link_bytes = 32, .value_argument = 1},
    {.name = "_Rb_tree_iterator", .link_bytes = 32},
    {.name = "_Rb_tree_const_iterator", .link_bytes = 32},
    {.name = "_Hashtable", .link_bytes = 8, .value_argument = 1},
    {.name = "_Node_iterator_base", .link_bytes = 8},
    {.name = "_List_base", .link_bytes = 16},
    {.name = "_List_iterator", .container = "std::list", .link_bytes = 16},
    {.name = "_List_const_iterator", .container = "std::list", .link_bytes = 16},
    {.name = "_Fwd_list_base", .link_bytes = 8},
    {.name = "__aligned_buffer", .is_storage = true},
    {.name = "__aligned_membuf", .is_storage = true},

    /* libc++ */
    {.name = "__tree", .link_bytes = 32},
    {.name = "__tree_iterator", .link_bytes = 32},
    {.name = "__hash_table", .link_bytes = 16},
    {.name = "__list_imp", .link_bytes = 16},
    {.name = "__list_iterator", .container = "std::list", .link_bytes = 16},
    {.name = "__forward_list_base", .link_bytes = 8},

    /* Rust, whose containers keep untyped pointers */
    {.name = "Vec", .container = "Vec"},
    {.name = "VecDeque", .container = "VecDeque"},
    {.name = "BTreeMap", .container = "BTreeMap"},
    {.name = "RawTable", .container = "HashMap"},
};

bool library_has(const char *qualified_name)
{
    static const char *const scopes[] = {
        "std::",       "__gnu_cxx::",  "alloc::",    "core::option::",
        "core::ptr::", "core::cell::", "hashbrown::"};
    for (size_t i = 0; i < LENGTH_OF(scopes); i++)
        if (text_starts_with(qualified_name, scopes[i]))
            return true;
    return false;
}

const struct library_rule *library_rule_for(const char *name)
{
    size_t length = strcspn(name, "<");
    for (const struct library_rule *rule = rules; rule < rules + LENGTH_OF(rules); rule++)
        if (strlen(rule->name) == length && strncmp(rule->name, name, length) == 0)
            return rule;
    return NULL;
}

char *library_shared_object(const char *qualified_name, unsigned *offset)
{
    static const struct {
        const char *prefix;
        unsigned offset;
    } blocks[] = {{"std::_Sp_counted_ptr_inplace<", 16}, {"std::__1::__shared_ptr_emplace<", 24}};
    for (size_t i = 0; i < LENGTH_OF(blocks); i++) {
        if (!text_starts_with(qualified_name, blocks[i].prefix))
            continue;
        const char *name = qualified_name + strlen(blocks[i].prefix), *end = name;
        for (int depth = 0; *end && (depth > 0 || *end != ','); end++)
            depth += (*end == '<') - (*end == '>');
        *offset = blocks[i].offset;
        return must(strndup(name, end - name));
    }
    return NULL;
}
