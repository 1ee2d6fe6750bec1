#include "runtime/gc/large.h"

#include <string.h>

/* A small part of a second-level cache. */
enum { ZEROING_STEP_WORDS = 16 * 1024 };

struct segment *large_map(size_t granules)
{
    size_t bytes = sizeof(struct segment) + granules * GRANULE_BYTES;
    struct segment *segment = os_map_aligned(bytes);
    if (segment)
        segment->huge_bytes = bytes;
    return segment;
}

static struct segment *take(struct spares *spares, size_t granules)
{
    struct segment *segment = spares->of_granules[granules];
    spares->of_granules[granules] = segment->next;
    spares->bytes -= segment->huge_bytes;
    return segment;
}

struct segment *large_take_spare(struct spares *spares, size_t granules)
{
    for (size_t most = min_size(granules + granules / 2, LARGE_MAX_SPARE_GRANULES);
         granules <= most; granules++)
        if (spares->of_granules[granules])
            return take(spares, granules);
    return NULL;
}

bool large_keep_spare(struct spares *spares, struct segment *segment)
{
    size_t granules = (segment->huge_bytes - sizeof *segment) / GRANULE_BYTES;
    if (granules > LARGE_MAX_SPARE_GRANULES)
        return false;
    segment->reused = true;
    segment->next = spares->of_granules[granules];
    spares->of_granules[granules] = segment;
    spares->bytes += segment->huge_bytes;
    return true;
}

struct segment *large_take_longest_spare(struct spares *spares)
{
    if (spares->bytes == 0)
        return NULL;
    size_t granules = LARGE_MAX_SPARE_GRANULES;
    while (!spares->of_granules[granules])
        granules--;
    return take(spares, granules);
}

void large_zero(word *cell, size_t words)
{
    const struct segment *segment = segment_of(cell);
    if (segment->huge_bytes && !segment->reused) {
        /* One call is cheaper than a fault for each small page. */
        if (segment->huge_bytes < OS_HUGE_PAGE_BYTES)
            os_populate(cell, words * WORD_BYTES);
        return;
    }
    /* Backwards, so that what the program fills in first is what is still in the cache. */
    while (words > 0) {
        size_t step = min_size(words, ZEROING_STEP_WORDS);
        words -= step;
        memset(cell + words, 0, step * WORD_BYTES);
    }
}
