#include "tools/paths/names/library_rules.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <string.h>

#define STD(type)                                 \
    {                                             \
        .name = #type, .container = "std::" #type \
    }

static const struct library_rule rules[] = {
    {.name = "vector", .container = "std::vector", .length = LENGTH_BY_END},
    {.name = "deque", .container = "std::deque", .has_map = true},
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
    {.name = "basic_string", .string = "std::string"},
    {.name = "weak_ptr", .is_weak = true},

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
    {.name = "Vec", .container = "Vec", .hides_element = true, .length = LENGTH_BY_COUNT},
    {.name = "VecDeque", .container = "VecDeque", .hides_element = true},
    {.name = "RawTable",
     .container = "HashMap",
     .hides_element = true,
     .length = LENGTH_BEFORE_POINTER},
    {.name = "BTreeMap", .container = "BTreeMap"},
    {.name = "LeafNode", .is_node = true, .has_children = true},
    {.name = "LinkedList", .container = "LinkedList"},
    {.name = "String", .string = "String"},
    {.name = "Weak", .is_weak = true},

    /* GLib */
    {.name = "_GHashTable", .container = "GHashTable", .is_node = true, .words = "....apa...."},
    {.name = "_GTree",
     .container = "GTree",
     .is_node = true,
     .words = "n.....",
     .node = "_GTreeNode"},
    {.name = "_GTreeNode", .is_node = true, .words = "ppnn."},
    {.name = "_GSequence",
     .container = "GSequence",
     .is_node = true,
     .words = "n...",
     .node = "_GSequenceNode"},
    {.name = "_GSequenceNode", .is_node = true, .words = ".nnnp"},
    {.name = "_GPtrArray", .container = "GPtrArray", .is_node = true, .words = "a..."},
    {.name = "_GArray", .container = "GArray", .is_node = true, .words = "p..."},
    {.name = "_GByteArray", .container = "GByteArray", .is_node = true, .words = "p..."},
    {.name = "_GBytes", .container = "GBytes", .is_node = true, .words = "p...p"},
    {.name = "_GString", .string = "GString", .is_node = true},
    {.name = "_GList", .container = "GList", .is_node = true},
    {.name = "_GSList", .container = "GSList", .is_node = true},
    {.name = "_GNode", .container = "GNode", .is_node = true},
    {.name = "_GQueue", .is_node = true},
};

bool library_has(const char *qualified_name)
{
    /* The last three begin Rust's tuples, slices and pointers. */
    static const char *const scopes[] = {"std::",
                                         "__gnu_cxx::",
                                         "alloc::",
                                         "core::option::",
                                         "core::ptr::",
                                         "core::cell::",
                                         "core::mem::",
                                         "core::pin::",
                                         "core::sync::",
                                         "core::result::",
                                         "hashbrown::",
                                         "(",
                                         "&",
                                         "*"};
    if (text_starts_with(qualified_name, "(anonymous"))
        return false;
    if (text_starts_with(qualified_name, "_G"))
        return library_rule_for(qualified_name);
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
