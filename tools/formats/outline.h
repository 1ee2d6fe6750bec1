/* As much of the stacks and the cells as a page has room for.
 *
 * The page shows lines only for sites, and a function that calls itself only once, so the rest of
 * that detail always goes. If more must, a rare stack keeps the outer frames that it shares with
 * common ones, then has "…", then its innermost frames. Totals, and the figures of every site, stay
 * exact.
 */
#ifndef TOOLS_FORMATS_OUTLINE_H
#define TOOLS_FORMATS_OUTLINE_H

#include "tools/analysis/cells.h"

struct outline {
    struct stacks stacks;
    struct cells cells;
    bool elided; /* some stack has "…" */
};

/* No cell is later than `end_us`. */
void outline_make(struct outline *outline, const struct stacks *stacks, const struct cells *cells,
                  uint64_t end_us);
void outline_free(struct outline *outline);

#endif
