/* What memgc knows of the standard libraries' types: libstdc++'s, libc++'s and Rust's. */
#ifndef TOOLS_PATHS_NAMES_LIBRARY_RULES_H
#define TOOLS_PATHS_NAMES_LIBRARY_RULES_H

#include <stdbool.h>

/* A type of the library that has no rule is left out of paths. */
struct library_rule {
    const char *name;      /* without scopes and template arguments */
    const char *container; /* the step that it makes in a path, or NULL */

    /* If not 0, the type's pointers to nodes are to a base class of so many bytes, and one of its
     * template arguments is the type of the value that follows. */
    unsigned char link_bytes;
    unsigned char value_argument;

    bool is_storage; /* an array of bytes that holds its first template argument */
};

bool library_has(const char *qualified_name);
/* For a name with no scopes. Returns NULL if there is no rule. */
const struct library_rule *library_rule_for(const char *name);

/* For the class of the block that std::make_shared() allocates: the name of the class inside, as a
 * new string, and its offset. Else NULL. */
char *library_shared_object(const char *qualified_name, unsigned *offset);

#endif
