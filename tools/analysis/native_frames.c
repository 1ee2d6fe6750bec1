#include "tools/analysis/native_frames.h"

#include "tools/support/memory.h"

#include <stdlib.h>

stack_id native_frames_of_growth(const struct groups *groups, group_id group, double grown_bytes)
{
    const struct analysis *analysis = groups->analysis;
    double *by_stack = NULL, total = 0;
    stack_id largest = STACK_ROOT;
    for (size_t i = 0; i < analysis->row_count && i < groups->row_capacity; i++) {
        const struct row *row = &analysis->rows[i];
        if (row->native == STACK_ROOT || groups->by_row[i] != group + 1)
            continue;
        if (!by_stack)
            by_stack = must_alloc(analysis->stacks.node_count, sizeof *by_stack);
        total += row->weights[MEASURE_LIVE].bytes;
        by_stack[row->native] += row->weights[MEASURE_LIVE].bytes;
        if (by_stack[row->native] > by_stack[largest])
            largest = row->native;
    }
    free(by_stack);
    return total > grown_bytes / 2 ? largest : STACK_ROOT;
}
