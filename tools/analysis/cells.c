#include "tools/analysis/cells.h"

#include "tools/analysis/series.h"
#include "tools/support/memory.h"

#include <stdlib.h>

static uint64_t key_of(const struct cell *cell)
{
    return (uint64_t)cell->stack << 32 | cell->measure << 24 | cell->born << 12 | cell->died;
}

void cells_add(struct cells *cells, const struct cell *cell)
{
    if (cell->died <= cell->born)
        return;
    /* The origin has no bits of its own, so a cell that finds its key taken tries the next. */
    uint64_t key = key_of(cell) + cell->origin * UINT64_C(0x9e3779b97f4a7c15);
    for (uint32_t number; (number = map_get(&cells->by_key, key)); key++) {
        struct cell *other = &cells->items[number - 1];
        if (other->origin == cell->origin && key_of(other) == key_of(cell)) {
            weight_add(&other->weight, &cell->weight);
            return;
        }
    }
    if (cells->count == cells->capacity) {
        /* Not GROW(), whose zeros would touch pages that may never be used. */
        cells->capacity = 2 * cells->capacity + 64;
        cells->items = must_realloc(cells->items, cells->capacity, sizeof *cell);
    }
    cells->items[cells->count++] = *cell;
    cells->by_key.table.dense = true;
    map_set(&cells->by_key, key, cells->count);
}

void cells_reach(struct cells *cells, uint64_t end_us, unsigned slices)
{
    unsigned halvings = series_fit(cells->shift, slices, end_us) - cells->shift;
    if (halvings == 0)
        return;

    /* Merging never makes more cells, so writing stays behind reading in the one array. */
    size_t count = cells->count;
    cells->count = 0;
    cells->shift += halvings;
    map_free(&cells->by_key);
    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells->items[i];
        cell_coarsen(&cell, halvings);
        cells_add(cells, &cell);
    }
}

void cells_seal(struct cells *cells)
{
    map_free(&cells->by_key);
}

void cells_free(struct cells *cells)
{
    map_free(&cells->by_key);
    free(cells->items);
    *cells = (struct cells){0};
}
