/* An array that grows by moving to a block some times larger, ever more rarely.
 *
 * Its live bytes are level for up to half of the run, so no trend shows it. Its sizes do, and they
 * are exact: each block is born as the last one dies, and the next move is not yet overdue.
 */
#ifndef TOOLS_ANALYSIS_VERDICTS_ARRAY_GROWTH_H
#define TOOLS_ANALYSIS_VERDICTS_ARRAY_GROWTH_H

#include <stdbool.h>
#include <stdint.h>

struct step {
    uint64_t words;
    uint64_t born_us;
    uint64_t end_us;
};

/* Dead blocks that another may have replaced: the one that lived longest of each size. NULL is an
 * empty one. Release it with free(). */
struct staircase;

void staircase_add(struct staircase **staircase, const struct step *dead);

struct climb {
    double share;            /* of the block, that its last two moves added */
    double words_per_second; /* at which the block before it was filled */
};

/* Whether `top` was still being filled at its end. The steps below it may be in either of the two.
 * `collected` says that a block's death may come long after it was replaced. */
bool staircase_climbs(const struct staircase *one, const struct staircase *other,
                      const struct step *top, bool collected, struct climb *climb);

#endif
