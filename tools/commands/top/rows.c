#include "tools/commands/top/rows.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/support/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A column is shown if names still have room beside it. */
static const int least_widths[COLUMN_COUNT] = {56, 56, 78, 96};
enum { LEAST_WIDTH_FOR_ERROR = 78, CELLS_BYTES = 256 };

static const char *const titles[COLUMN_COUNT] = {"LIVE", "ALLOC/s", "ALLOCATED", "PROMOTED"};

/* What is left of a stack beyond the trail, or STACK_ROOT if it does not lead through it. */
static stack_id follow(const struct stacks *stacks, stack_id stack, const frame_id *trail,
                       size_t length)
{
    for (size_t i = 0; i < length && stack != STACK_ROOT; i++)
        stack = stacks->nodes[stack].frame == trail[i] ? stacks->nodes[stack].parent : STACK_ROOT;
    return stack;
}

static int compare(const void *left, const void *right, void *sort)
{
    const struct entry *a = left, *b = right;
    enum column keys[] = {*(const enum column *)sort, COLUMN_ALLOCATED};
    for (size_t i = 0; i < LENGTH_OF(keys); i++) {
        if (a->values[keys[i]] != b->values[keys[i]])
            return a->values[keys[i]] > b->values[keys[i]] ? -1 : 1;
    }
    return a->frame < b->frame ? -1 : a->frame > b->frame;
}

struct table table_make(const struct watch *watch, const frame_id *trail, size_t trail_length,
                        enum column sort)
{
    const struct analysis *analysis = watch->analysis;
    const struct stacks *stacks = &analysis->stacks;
    struct entry *by_frame = must_alloc(stacks->frame_count, sizeof *by_frame);
    for (size_t i = 0; i < analysis->row_count; i++) {
        const struct row *row = &analysis->rows[i];
        stack_id rest = follow(stacks, row->stack, trail, trail_length);
        if (rest == STACK_ROOT)
            continue;
        struct entry *entry = &by_frame[stacks->nodes[rest].frame];
        weight_add(&entry->live, &row->weights[MEASURE_LIVE]);
        entry->values[COLUMN_LIVE] = entry->live.bytes;
        entry->values[COLUMN_RATE] += watch_row_rate(watch, i);
        entry->values[COLUMN_ALLOCATED] += row->weights[MEASURE_ALLOCATED].bytes;
        entry->values[COLUMN_PROMOTED] += row->weights[MEASURE_PROMOTED].bytes;
    }

    struct table table = {analysis, by_frame, 0, sort, trail_length > 0};
    for (frame_id frame = 0; frame < stacks->frame_count; frame++) {
        by_frame[frame].frame = frame;
        if (by_frame[frame].values[COLUMN_ALLOCATED] > 0 || by_frame[frame].live.bytes > 0)
            table.entries[table.count++] = by_frame[frame];
    }
    qsort_r(table.entries, table.count, sizeof *table.entries, compare, &sort);
    return table;
}

static bool is_shown(const struct table *table, enum column column, int width)
{
    if (column == table->sort)
        return true;
    if (column == COLUMN_PROMOTED && !table->analysis->summary.has_minor_heap)
        return false;
    return width >= least_widths[column];
}

/* `error` follows the first cell. */
static char *join(const struct table *table, int width, const struct human cells[COLUMN_COUNT],
                  const char *error, const char *name)
{
    char text[CELLS_BYTES] = "";
    char *end = text;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!is_shown(table, column, width))
            continue;
        end += sprintf(end, "%10s ", cells[column].text);
        if (column == COLUMN_LIVE && width >= LEAST_WIDTH_FOR_ERROR)
            end += sprintf(end, "%5s ", error);
    }
    char *safe = text_escaped(name);
    char *line = must_format("%s %s", text, safe);
    free(safe);
    return line;
}

char *table_heading(const struct table *table, int width)
{
    struct human cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        snprintf(cells[column].text, sizeof cells[column].text, "%s%s",
                 column == table->sort ? "*" : "", titles[column]);
    return join(table, width, cells, "+-", table->of_callers ? "CALLER" : "SITE");
}

char *table_line(const struct table *table, size_t index, int width)
{
    const struct entry *entry = &table->entries[index];
    struct human cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        cells[column] = human_bytes(entry->values[column]);
    char error[16] = "";
    if (entry->live.bytes > 0)
        snprintf(error, sizeof error, "%.0f%%",
                 ceil(100 * weight_error(&entry->live) / entry->live.bytes));

    const struct frame *frame = &table->analysis->stacks.frames[entry->frame];
    char *name = frame->line == 0 ? must_strdup(frame->function)
                                  : must_format("%s  %s:%u", frame->function, basename(frame->file),
                                                frame->line);
    char *line = join(table, width, cells, error, name);
    free(name);
    return line;
}
