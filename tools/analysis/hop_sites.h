/* Finds where the blocks of a path's hops were allocated, for hops that have only a size.
 *
 * The search knows no sites. But the path up to a hop is the whole path of the blocks at that hop,
 * and some of those may be sampled. If all such samples of the hop's size are of one function,
 * `[56 B]+8` becomes `[56 B from log_in]+8`.
 */
#ifndef TOOLS_ANALYSIS_HOP_SITES_H
#define TOOLS_ANALYSIS_HOP_SITES_H

#include "tools/support/map.h"

/* Of one snapshot. Zeros are an empty one. */
struct hop_sites {
    struct interner paths;
    struct map latest; /* from the number of a path to its latest sighting, counted from 1 */
    struct sighting *sightings;
    size_t count, capacity;
};

/* `function` is interned, and outlasts the table. */
void hop_sites_note(struct hop_sites *sites, const char *path, uint64_t bytes,
                    const char *function);
/* A new string. */
char *hop_sites_annotate(struct hop_sites *sites, const char *path);
void hop_sites_free(struct hop_sites *sites);

#endif
