#include "tools/commands/top/chart.h"

#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 11, STEPS = 8 };

static const char *const unicode_bars[STEPS + 1] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
static const char *const ascii_bars[STEPS + 1] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};

void chart_draw(const struct chart *chart, int row, int height)
{
    int width = COLS - MARGIN;
    if (width <= 0)
        return;
    double *columns = must_alloc(width, sizeof *columns);
    double highest = history_resample(chart->history, chart->end_us, columns, width);
    const char *const *bars = terminal_has_unicode() ? unicode_bars : ascii_bars;

    for (int line = 0; line < height; line++) {
        struct human scale = chart->format(highest);
        const char *label = line == 0 ? scale.text : line == height - 1 ? chart->title : "";
        mvprintw(row + line, 0, "%-*.*s", MARGIN, MARGIN - 1, label);

        attrset(terminal_tint(chart->tint));
        for (int i = 0; i < width; i++) {
            double steps = highest > 0 ? ceil(columns[i] / highest * height * STEPS) : 0;
            double here = steps - (height - 1 - line) * STEPS;
            addstr(bars[(int)fmin(fmax(here, 0), STEPS)]);
        }
        attrset(A_NORMAL);
    }
    free(columns);
}
