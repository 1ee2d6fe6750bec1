/* Weights by measure, stack, origin and slice of time, from which any range of time can be added
 * up.
 *
 * Slices widen as the points of a series do. Few stacks are seen in every slice, and a live block
 * has two times, so only the cells that have weight are stored.
 */
#ifndef TOOLS_ANALYSIS_CELLS_H
#define TOOLS_ANALYSIS_CELLS_H

#include "tools/analysis/analysis.h"

enum {
    CELLS_MAX_SLICES = 256,
    /* Of a process that ended early: it counts as live at the run's end, and at no other time. */
    CELL_LEFT_BEHIND = 510,
    CELL_SURVIVED = 511,
};

struct cell {
    struct weight weight;
    stack_id stack;
    uint32_t origin; /* tells apart blocks of one stack; in a history, it is their row */
    uint16_t born;   /* a slice */
    /* Under MEASURE_LIVE, the slice in which the blocks died, if they did. Else CELL_SURVIVED. */
    uint16_t died;
    enum measure measure;
};

/* A zeroed struct is an empty one. */
struct cells {
    struct cell *items;
    size_t count;
    unsigned shift; /* a slice covers 2^shift microseconds */

    size_t capacity;
    struct map by_key;
};

/* Adds a cell's weight to the one with its key. A block that lives within one slice is live at the
 * end of no range, so its cell is passed over. */
void cells_add(struct cells *cells, const struct cell *cell);
/* Makes slices 2^halvings times as long. */
static inline void cell_coarsen(struct cell *cell, unsigned halvings)
{
    cell->born = (uint64_t)cell->born >> halvings;
    if (cell->died < CELL_LEFT_BEHIND)
        cell->died = (uint64_t)cell->died >> halvings;
}

/* Merges slices until `end_us` falls in one of the first `slices`. */
void cells_reach(struct cells *cells, uint64_t end_us, unsigned slices);
/* Frees what only the last two need. Neither may be called after it. */
void cells_seal(struct cells *cells);
void cells_free(struct cells *cells);

#endif
