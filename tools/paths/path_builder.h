/* Turns a finished search into chains.
 *
 * A block may be millions of hops from its root, and so may thousands of samples. So each block on
 * the way is visited once, and remembers its prefix: the hops before it, less those that repeat.
 */
#ifndef TOOLS_PATHS_PATH_BUILDER_H
#define TOOLS_PATHS_PATH_BUILDER_H

#include "tools/paths/chain.h"
#include "tools/paths/heap_search.h"

struct path_builder;

/* Takes the `spare` of the search's links. */
struct path_builder *path_builder_create(struct heap_search *search);
/* For a block that was reached. */
void path_builder_chain(struct path_builder *builder, uint32_t block, struct heap_chain *chain);
void path_builder_destroy(struct path_builder *builder);

#endif
