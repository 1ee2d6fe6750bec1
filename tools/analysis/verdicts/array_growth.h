/* An array that grows by moving to a block some times larger, ever more rarely.
 *
 * Its live bytes are level for up to half of the run, so no trend shows it. Its sizes do, and they
 * are exact: each block is born as the last one dies, and the next move is not yet overdue.
 * A pool that adds ever larger blocks, and keeps them all, is known in the same way.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_ARRAY_GROWTH_H
#define TOOLS_ANALYSIS_VERDICTS_ARRAY_GROWTH_H

#include <stdbool.h>
#include <stdint.h>

struct array_block {
    uint64_t words;
    uint64_t born_us;
    uint64_t end_us;
    double sampled_bytes; /* set only for a pool */
};

/* Dead blocks that another may have replaced: the one that lived longest of each size. NULL is an
 * empty one. Release it with free(). */
struct dead_arrays;

void dead_arrays_add(struct dead_arrays **replaced, const struct array_block *dead);

struct array_growth {
    double share;            /* of the block, that its last two moves added */
    double words_per_second; /* at which the block before it was filled */
    double pace_error;       /* of that, as a share: how far the pace before it differed */
};

/* Whether `last` was still being filled at its end. The blocks that it replaced may be in either of
 * the two sets. `collected` says that a block's death may come long after it was replaced. */
bool array_is_growing(const struct dead_arrays *one, const struct dead_arrays *other,
                      const struct array_block *last, bool collected, struct array_growth *growth);

enum { POOL_BLOCKS = 3 };

/* The same for a pool, whose latest blocks are put in `blocks`, the newest first. `kept` has those
 * that a site never freed. `filled_words` is how much of the memory that was allocated early in the
 * run became resident later, which shows a block being filled whatever its age. */
bool pool_is_growing(const struct dead_arrays *kept, double filled_words,
                     struct array_block blocks[static POOL_BLOCKS], struct array_growth *growth);

#endif
