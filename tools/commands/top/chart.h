/* A history, drawn in bars across the screen. */
#ifndef TOOLS_COMMANDS_TOP_CHART_H
#define TOOLS_COMMANDS_TOP_CHART_H

#include "tools/commands/top/history.h"
#include "tools/commands/top/terminal.h"
#include "tools/support/units.h"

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
