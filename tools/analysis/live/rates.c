#include "tools/analysis/live/rates.h"

#include "tools/support/memory.h"

#include <stdlib.h>

enum { MARK_GAP_US = 2000000 };

void rates_mark(struct rates *rates)
{
    const struct analysis *analysis = rates->analysis;
    if (rates->now_us - rates->newer.time_us < MARK_GAP_US)
        return;
    double *row_bytes = must_alloc(analysis->row_count, sizeof *row_bytes);
    for (size_t i = 0; i < analysis->row_count; i++)
        row_bytes[i] = analysis->rows[i].weights[MEASURE_ALLOCATED].bytes;
    free(rates->older.row_bytes);
    rates->older = rates->newer;
    rates->newer =
        (struct rate_mark){rates->now_us, analysis->summary, row_bytes, analysis->row_count};
}

void rates_reset(struct rates *rates)
{
    free(rates->older.row_bytes);
    free(rates->newer.row_bytes);
    rates->older = rates->newer = (struct rate_mark){.time_us = rates->analysis->file.window_us};
}

static void renumber_mark(struct rate_mark *mark, const uint32_t *new_rows, size_t row_count)
{
    double *row_bytes = must_alloc(row_count, sizeof *row_bytes);
    for (size_t i = 0; i < mark->row_count; i++)
        row_bytes[new_rows[i]] += mark->row_bytes[i];
    free(mark->row_bytes);
    mark->row_bytes = row_bytes;
    mark->row_count = row_count;
}

void rates_renumber(struct rates *rates, const uint32_t *new_rows)
{
    renumber_mark(&rates->older, new_rows, rates->analysis->row_count);
    renumber_mark(&rates->newer, new_rows, rates->analysis->row_count);
}

static double per_second(const struct rates *rates, double rise)
{
    uint64_t since_us = rates->older.time_us;
    return rates->now_us > since_us ? rise * 1e6 / (double)(rates->now_us - since_us) : 0;
}

double rates_bytes_per_second(const struct rates *rates, enum measure measure)
{
    return per_second(rates, rates->analysis->summary.weights[measure].bytes -
                                 rates->older.summary.weights[measure].bytes);
}

double rates_paused_share(const struct rates *rates)
{
    uint64_t paused_ns = rates->analysis->summary.paused_ns - rates->older.summary.paused_ns;
    return per_second(rates, (double)paused_ns) / 1e9;
}

/* What is left of a stack beyond the call path, or STACK_ROOT if it does not lead through it. */
static stack_id follow(const struct stacks *stacks, stack_id stack, const frame_id *call_path,
                       size_t length)
{
    for (size_t i = 0; i < length && stack != STACK_ROOT; i++)
        stack =
            stacks->nodes[stack].frame == call_path[i] ? stacks->nodes[stack].parent : STACK_ROOT;
    return stack;
}

static int compare(const void *left, const void *right, void *sort)
{
    const struct frame_figures *a = left, *b = right;
    enum column keys[] = {*(const enum column *)sort, COLUMN_ALLOCATED};
    for (size_t i = 0; i < LENGTH_OF(keys); i++) {
        if (a->values[keys[i]] != b->values[keys[i]])
            return a->values[keys[i]] > b->values[keys[i]] ? -1 : 1;
    }
    return COMPARE(a->frame, b->frame);
}

void frame_table_sort(struct frame_table *table)
{
    qsort_r(table->entries, table->count, sizeof *table->entries, compare, &table->sort);
}

struct frame_table rates_by_frame(const struct rates *rates, const frame_id *call_path,
                                  size_t call_path_length, enum column sort)
{
    const struct analysis *analysis = rates->analysis;
    const struct stacks *stacks = &analysis->stacks;
    struct frame_figures *by_frame = must_alloc(stacks->frame_count, sizeof *by_frame);
    for (size_t i = 0; i < analysis->row_count; i++) {
        const struct row *row = &analysis->rows[i];
        stack_id rest = follow(stacks, row->stack, call_path, call_path_length);
        if (rest == STACK_ROOT)
            continue;
        struct frame_figures *entry = &by_frame[stacks->nodes[rest].frame];
        weight_add(&entry->live, &row->weights[MEASURE_LIVE]);
        entry->values[COLUMN_LIVE] = entry->live.bytes;
        double before = i < rates->older.row_count ? rates->older.row_bytes[i] : 0;
        entry->values[COLUMN_RATE] +=
            per_second(rates, row->weights[MEASURE_ALLOCATED].bytes - before);
        entry->values[COLUMN_ALLOCATED] += row->weights[MEASURE_ALLOCATED].bytes;
        entry->values[COLUMN_PROMOTED] += row->weights[MEASURE_PROMOTED].bytes;
    }

    struct frame_table table = {analysis, by_frame, 0, sort, call_path_length > 0};
    for (frame_id frame = 0; frame < stacks->frame_count; frame++) {
        by_frame[frame].frame = frame;
        if (by_frame[frame].values[COLUMN_ALLOCATED] > 0 || by_frame[frame].live.bytes > 0)
            table.entries[table.count++] = by_frame[frame];
    }
    frame_table_sort(&table);
    return table;
}
