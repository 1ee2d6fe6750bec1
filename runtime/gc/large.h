/* Mappings for objects that are too large to share a segment.
 *
 * Each begins with a segment's header, of which only three pages are ever touched, and ends with
 * its object's last granule. A dead object's mapping is kept as a spare for the next of about its
 * size, since zeroing memory costs a fraction of faulting it in. The caller does the locking.
 */
#ifndef RUNTIME_GC_LARGE_H
#define RUNTIME_GC_LARGE_H

#include "runtime/gc/segment.h"

/* An object of over a third of a segment gets its own mapping. Only one or two would fit in a
 * shared segment, and could leave half of it empty. */
enum { LARGE_MIN_GRANULES = SEGMENT_GRANULES / 3 + 1 };

/* A longer mapping is not kept as a spare. Programs often touch little of such an object, and a new
 * mapping needs no zeroing. */
enum { LARGE_MAX_SPARE_GRANULES = 1025 };

struct spares {
    struct segment *of_granules[LARGE_MAX_SPARE_GRANULES + 1]; /* the latest first */
    size_t bytes;
};

/* Returns a zeroed mapping with `huge_bytes` set, or NULL. */
struct segment *large_map(size_t granules);

/* Returns a spare that is long enough and not much longer, or NULL. */
struct segment *large_take_spare(struct spares *spares, size_t granules);

/* Returns false if the mapping is too long to keep. */
bool large_keep_spare(struct spares *spares, struct segment *segment);

/* Returns the longest spare, or NULL. */
struct segment *large_take_longest_spare(struct spares *spares);

/* Zeroes a new object of this many words, unless its memory is fresh from the system. */
void large_zero(word *cell, size_t words);

#endif
