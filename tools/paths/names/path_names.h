/* Puts the chains that a search finds in the user's words, such as
 * `global accounts → std::map → Account.statement`. memgc-why(1) gives the notation.
 *
 * Types are followed from the root variable through DWARF, and found anew at any vtable. Chains
 * that differ only in which element or node they take, or how often, get the same text.
 */
#ifndef TOOLS_PATHS_NAMES_PATH_NAMES_H
#define TOOLS_PATHS_NAMES_PATH_NAMES_H

#include "tools/paths/chain.h"

/* No text is as long as this. */
enum { PATH_NAMES_MAX_BYTES = 1024 };

/* The target must outlive the result. `debuginfod` is as in struct symbols_options. */
struct path_names *path_names_create(struct target *target, bool debuginfod);
void path_names_destroy(struct path_names *names);

/* Returns the small number of the chain's shape. */
uint32_t path_names_add(struct path_names *names, const struct heap_chain *chain);

/* A text depends on all chains of its shape, so add every chain first. It lasts as `names` does. */
const char *path_names_text(struct path_names *names, uint32_t shape);

#endif
