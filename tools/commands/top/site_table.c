/* The sites of a trace, or the callers of one of them, as lines of text. */
#include "tools/commands/top/top.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/support/units.h"
#include "tools/symbols/display_name.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A column is shown if names still have room beside it. */
static const int least_widths[COLUMN_COUNT] = {56, 56, 67, 90, 108};
enum { LEAST_WIDTH_FOR_ERROR = 78, CELLS_BYTES = 256 };

static const char *const titles[COLUMN_COUNT] = {"LIVE", "GROWTH/s", "ALLOC/s", "ALLOCATED",
                                                 "PROMOTED"};

static bool is_shown(const struct frame_table *table, enum column column, int width)
{
    if (column == COLUMN_GROWTH && table->of_callers)
        return false;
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

/* The function's name folds to leave room for its line and its hint. */
static char *name_frame(const struct frame_table *table, frame_id id, int columns)
{
    const struct frame *frame = &table->analysis->stacks.frames[id];
    const char *via = table->of_callers ? NULL : frame->hints[HINT_OF_BLOCKS].via;
    char *place =
        frame->line ? must_format("  %s:%u", basename(frame->file), frame->line) : must_strdup("");
    char *rest = must_format("%s%s%s", place, via ? "  via " : "", via ? via : "");
    char *function = display_name_fold(frame->function, MAX(columns - (int)strlen(rest), 0));
    char *name = must_format("%s%s", function, rest);
    free(place);
    free(rest);
    free(function);
    return name;
}

static struct human describe_growth(const struct frame_figures *entry)
{
    struct human cell = {"-"};
    if (entry->values[COLUMN_GROWTH] > 0)
        snprintf(cell.text, sizeof cell.text, "%s%.12s", entry->is_suspect ? "+" : "?",
                 human_bytes(entry->values[COLUMN_GROWTH]).text);
    return cell;
}

char *table_line(const struct frame_table *table, size_t index, int width)
{
    const struct frame_figures *entry = &table->entries[index];
    struct human cells[COLUMN_COUNT];
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        cells[column] = human_bytes(entry->values[column]);
    cells[COLUMN_GROWTH] = describe_growth(entry);
    char error[16] = "";
    if (entry->live.bytes > 0)
        snprintf(error, sizeof error, "%.0f%%", weight_error_percent(&entry->live));

    char *figures = join(table, width, cells, error, "");
    char *name = name_frame(table, entry->frame, width - (int)strlen(figures));
    char *line = join(table, width, cells, error, name);
    free(figures);
    free(name);
    return line;
}
