/* Takes apart the demangled names of C++ and Rust. Other names come back as they are. */
#ifndef TOOLS_SYMBOLS_QUALIFIED_NAME_H
#define TOOLS_SYMBOLS_QUALIFIED_NAME_H

enum template_arguments { TEMPLATES_DROPPED, TEMPLATES_KEPT };

/* A new string with the function's scopes and its name, but no return type and no parameters.
 * Rust's `<Type as Trait>::method` becomes `Type::method`. */
char *qualified_name(const char *function, enum template_arguments arguments);

/* The last `count` of a qualified name's parts, which "::" separates; all, if it has no more. */
const char *qualified_name_tail(const char *name, int count);

#endif
