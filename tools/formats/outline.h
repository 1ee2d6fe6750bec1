/* As much of the stacks and the cells as a page has room for.
 *
 * A line that calls itself is always shown once. If more must go, rare callers lose their lines.
 * Next, a rare stack keeps the outer frames that it shares with common ones, then has "…", then its
 * innermost frames. Last go slices and tags. Totals, and the figures of every site, stay exact.
 */
#ifndef TOOLS_FORMATS_OUTLINE_H
#define TOOLS_FORMATS_OUTLINE_H

#include "tools/analysis/cells.h"
#include "tools/formats/tagging.h"

struct outline {
    struct stacks stacks;
    struct tagging tagging;
    struct cells cells;
    bool elided; /* some stack has "…" */
};

/* No cell is later than `end_us`. */
void outline_make(struct outline *outline, const struct analysis *analysis,
                  const struct cells *cells, uint64_t end_us);
void outline_free(struct outline *outline);

#endif
