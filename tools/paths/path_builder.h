/* Turns a finished search into chains.
 *
 * A block may be millions of hops from its root, and so may thousands of samples. So each block on
 * the way is visited once, and remembers its trail: the few hops before it that say something new.
 */
#ifndef TOOLS_PATHS_PATH_BUILDER_H
#define TOOLS_PATHS_PATH_BUILDER_H

#include "tools/paths/search.h"

struct trails;

/* Takes the `spare` of the search's links. */
struct trails *trails_create(struct search *search);
/* For a parcel that was reached. */
void trails_chain(struct trails *trails, uint32_t parcel, struct heap_chain *chain);
void trails_destroy(struct trails *trails);

#endif
