/* Makes the names of functions and files fit to be read. The caller frees each result. */
#ifndef TOOLS_SYMBOLS_DISPLAY_NAME_H
#define TOOLS_SYMBOLS_DISPLAY_NAME_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the symbol is mangled, as by C++ or Rust, and this build has a demangler. */
bool display_name_can_demangle(const char *symbol);

/* Demangles a symbol, without its version or the suffix of a compiler's clone, and abridges it. */
char *display_name_from_symbol(const char *symbol);

/* Shortens a name to less than SYMBOLS_MAX_NAME_BYTES, by leaving out the deepest template
 * arguments first. A shortened name ends with a hash of the whole. */
char *display_name_abridge(const char *name);

/* Tries to fit a name in `most_bytes`. It gives up template arguments, from the deepest, and then
 * the return type and the parameters. What is left may still be longer. */
char *display_name_fold(const char *name, size_t most_bytes);

/* Joins a compiler's folder, which may be NULL, to a path, and removes the dots. */
char *display_name_path(const char *folder, const char *path);

#endif
