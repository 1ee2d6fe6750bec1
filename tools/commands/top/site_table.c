/* The sites of a trace, or the callers of one of them, as lines of text. */
#include "tools/commands/top/top.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/support/units.h"

#include <stdlib.h>
#include <string.h>

/* A column is shown if names still have room beside it. */
static const int least_widths[COLUMN_COUNT] = {56, 56, 78, 96};
enum { LEAST_WIDTH_FOR_ERROR = 78, CELLS_BYTES = 256 };

static const char *const titles[COLUMN_COUNT] = {"LIVE", "ALLOC/s", "ALLOCATED", "PROMOTED"};

static bool is_shown(const struct frame_table *table, enum column column, int width)
{
    if (column == table->sort)
        return true;
    if (column == COLUMN_PROMOTED && !table->analysis->summary.has_minor_heap)
        return false;
    return width >= least_widths[column];
}

/* `error` follows the first cell. */
static char *join(const struct frame_table *table, int width,
                  const struct human cells[COLUMN_COUNT], const char *error, const char *name)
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

char *table_heading(const struct frame_table *table, int width)
{
    struct human cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        snprintf(cells[column].text, sizeof cells[column].text, "%s%s",
                 column == table->sort ? "*" : "", titles[column]);
    return join(table, width, cells, "+-", table->of_callers ? "CALLER" : "SITE");
}

char *table_line(const struct frame_table *table, size_t index, int width)
{
    const struct frame_figures *entry = &table->entries[index];
    struct human cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        cells[column] = human_bytes(entry->values[column]);
    char error[16] = "";
    if (entry->live.bytes > 0)
        snprintf(error, sizeof error, "%.0f%%", weight_error_percent(&entry->live));

    const struct frame *frame = &table->analysis->stacks.frames[entry->frame];
    char *name = frame->line == 0 ? must_strdup(frame->function)
                                  : must_format("%s  %s:%u", frame->function, basename(frame->file),
                                                frame->line);
    char *line = join(table, width, cells, error, name);
    free(name);
    return line;
}
