/* What memgc knows of the standard libraries' types: libstdc++'s, libc++'s, Rust's and
 * GLib's. */
#ifndef TOOLS_PATHS_NAMES_LIBRARY_RULES_H
#define TOOLS_PATHS_NAMES_LIBRARY_RULES_H

#include "tools/paths/names/fields.h"

/* The letters of a rule's `words`. */
enum { WORD_NUMBER = '.', WORD_OPAQUE = 'p', WORD_TO_POINTERS = 'a', WORD_TO_NODE = 'n' };

/* A type of the library that has no rule is left out of paths. */
struct library_rule {
    const char *name;      /* without scopes and template arguments */
    const char *container; /* the step that it makes in a path, or NULL */

    /* If not 0, the type's pointers to nodes are to a base class of so many bytes, and one of its
     * template arguments is the type of the value that follows. */
    unsigned char link_bytes;
    unsigned char value_argument;

    const char *string; /* the name of its buffer, if it is a string */
    enum length_form length;

    /* For a type whose members its users cannot see: a letter for each word, and the name of the
     * rule for its nodes. */
    const char *words, *node;

    bool hides_element; /* its pointer to bytes is to its first template argument */
    bool has_map;       /* it has an array of pointers to its arrays */
    bool is_node;       /* a pointer to it is never to an array */
    bool has_children;  /* a larger block of it goes on with pointers to more of them */
    bool is_weak;
    bool is_storage; /* an array of bytes that holds its first template argument */
};

bool library_has(const char *qualified_name);
/* For a name with no scopes. Returns NULL if there is no rule. */
const struct library_rule *library_rule_for(const char *name);

/* For the class of the block that std::make_shared() allocates: the name of the class inside, as a
 * new string, and its offset. Else NULL. */
char *library_shared_object(const char *qualified_name, unsigned *offset);

#endif
