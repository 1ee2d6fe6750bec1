#include "tools/analysis/unnamed.h"

#include "tools/analysis/locator.h"
#include "tools/support/memory.h"

#include <stdlib.h>

/* A module with less than this share is not worth a download. */
static const double least_share = 0.05;

static int compare_shares(const void *left, const void *right)
{
    const struct unnamed_module *a = left, *b = right;
    return COMPARE(b->share, a->share);
}

size_t unnamed_find(const struct analysis *analysis, enum measure measure,
                    struct unnamed_module largest[static UNNAMED_MAX_MODULES])
{
    double total = analysis->summary.weights[measure].bytes, unnamed = 0;
    struct unnamed_module *modules =
        must_alloc(analysis->stacks.frame_count + UNNAMED_MAX_MODULES, sizeof *modules);
    struct map numbers = {0};
    size_t count = 0;
    for (size_t i = 0; i < analysis->row_count && total > 0; i++) {
        const struct row *row = &analysis->rows[i];
        const struct frame *site = stacks_innermost(&analysis->stacks, row->stack);
        const struct code_address *address =
            site->line ? NULL : locator_unnamed(analysis->locator, site->function, site->file);
        if (!address)
            continue;
        if (!map_get(&numbers, (uintptr_t)address->module))
            map_set(&numbers, (uintptr_t)address->module, ++count);
        struct unnamed_module *module = &modules[map_get(&numbers, (uintptr_t)address->module) - 1];
        module->module = address->module;
        module->share += row->weights[measure].bytes / total;
        unnamed += row->weights[measure].bytes / total;
    }

    SORT(modules, count, compare_shares);
    size_t given = 0;
    for (; unnamed > 0.5 && given < UNNAMED_MAX_MODULES && modules[given].share >= least_share;
         given++)
        largest[given] = modules[given];
    map_free(&numbers);
    free(modules);
    return given;
}
