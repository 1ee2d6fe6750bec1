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
    uint32_t number = map_get(&cells->by_key, key_of(cell));
    if (number) {
        weight_add(&cells->items[number - 1].weight, &cell->weight);
        return;
    }
    cells->items = must_grow(cells->items, &cells->capacity, cells->count + 1, sizeof *cell);
    cells->items[cells->count++] = *cell;
    map_set(&cells->by_key, key_of(cell), cells->count);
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
        cell.born = (uint64_t)cell.born >> halvings;
        if (cell.died != CELL_SURVIVED)
            cell.died = (uint64_t)cell.died >> halvings;
        cells_add(cells, &cell);
    }
}

void cells_free(struct cells *cells)
{
    map_free(&cells->by_key);
    free(cells->items);
    *cells = (struct cells){0};
}
