/* A history, drawn in bars across the screen. */
#ifndef TOOLS_TOP_CHART_H
#define TOOLS_TOP_CHART_H

#include "tools/cli/units.h"
#include "tools/top/history.h"
#include "tools/top/terminal.h"

struct chart {
    const struct history *history;
    uint64_t end_us;
    const char *title;
    struct human (*format)(double value);
    enum tint tint;
};

/* Takes `height` rows, which is at least two, from `row` down. */
void chart_draw(const struct chart *chart, int row, int height);

#endif
