/* memgc top on a terminal: what it draws, and what the keys do. */
#include "tools/commands/top/top.h"

#include "base/clock.h"
#include "tools/commands/top/terminal.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/support/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { POLL_MS = 100, KEY_ESCAPE = 27, KEY_DELETE = 127, KEY_REDRAW = 'L' & 0x1f };
enum { LEAST_TABLE_ROWS = 4, LEAST_ROWS_FOR_CHART = 16, PAUSE_CHART_ROWS = 2, WIDE = 78 };
enum { CHART_MARGIN = 11, BAR_STEPS = 8 };

static const char *const unicode_bars[BAR_STEPS + 1] = {" ", "▁", "▂", "▃", "▄",
                                                        "▅", "▆", "▇", "█"};
static const char *const ascii_bars[BAR_STEPS + 1] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};

struct chart {
    const struct series *series;
    const char *title;
    struct human (*format)(double value);
    enum tint tint;
};

struct screen {
    struct top *top;
    frame_id *call_path; /* the site that has been opened, and then its callers */
    size_t call_path_length;
    size_t call_path_capacity;
    struct frame_table table;
    size_t selected;
    bool follows_selection; /* the cursor stays with its entry when the order changes */
    size_t first_shown;
    int table_rows;
    bool is_frozen;
    bool shows_output;
};

static void draw_and_free(int row, attr_t attributes, char *text)
{
    terminal_draw(row, attributes, text);
    free(text);
}

static void select_frame(struct screen *screen, frame_id frame)
{
    screen->selected = 0;
    for (size_t i = 0; i < screen->table.count; i++) {
        if (screen->table.entries[i].frame == frame)
            screen->selected = i;
    }
}

static void make_table(struct screen *screen)
{
    struct frame_table old = screen->table;
    screen->table = (struct frame_table){0};
    if (top_has_data(screen->top))
        screen->table = top_table(screen->top, screen->call_path, screen->call_path_length);
    if (screen->follows_selection && screen->selected < old.count)
        select_frame(screen, old.entries[screen->selected].frame);
    else
        screen->selected = 0;
    free(old.entries);
}

static void start_at_top(struct screen *screen, size_t call_path_length)
{
    screen->call_path_length = call_path_length;
    screen->follows_selection = false;
    make_table(screen);
}

/* Each of these draws from `row`, and returns the next row that is free. */

static int draw_summary(const struct screen *screen, int row)
{
    for (int i = 0; i < TOP_SUMMARY_LINES && (i < 2 || row < LINES - 1 - LEAST_TABLE_ROWS); i++)
        draw_and_free(row++, i == 0 ? A_BOLD : A_NORMAL, top_summary_line(screen->top, i));
    return row;
}

/* Draws a series in bars across the screen, on `height` rows, which is at least two. */
static int draw_chart(const struct chart *chart, uint64_t end_us, int row, int height)
{
    int width = COLS - CHART_MARGIN;
    if (width <= 0)
        return row + height;
    double *columns = must_alloc(width, sizeof *columns);
    double highest = series_resample(chart->series, end_us, columns, width);
    const char *const *bars = terminal_has_unicode() ? unicode_bars : ascii_bars;

    for (int line = 0; line < height; line++) {
        struct human scale = chart->format(highest);
        const char *label = line == 0 ? scale.text : line == height - 1 ? chart->title : "";
        mvprintw(row + line, 0, "%-*.*s", CHART_MARGIN, CHART_MARGIN - 1, label);

        attrset(terminal_tint(chart->tint));
        for (int i = 0; i < width; i++) {
            double steps = highest > 0 ? ceil(columns[i] / highest * height * BAR_STEPS) : 0;
            double here = steps - (height - 1 - line) * BAR_STEPS;
            addstr(bars[(int)fmin(fmax(here, 0), BAR_STEPS)]);
        }
        attrset(A_NORMAL);
    }
    free(columns);
    return row + height;
}

static int draw_charts(const struct screen *screen, int row)
{
    const struct trace_follower *follower = screen->top->follower;
    if (LINES < LEAST_ROWS_FOR_CHART)
        return row;
    struct chart live = {&follower->live_bytes, "live", human_bytes, TINT_MEMORY};
    struct chart pauses = {&follower->pause_ns, "pause", human_duration, TINT_PAUSES};
    row = draw_chart(&live, follower->rates.now_us, row, LINES / 5);
    if (follower->analysis->summary.pauses > 0)
        row = draw_chart(&pauses, follower->rates.now_us, row, PAUSE_CHART_ROWS);
    return row;
}

static int draw_call_path(const struct screen *screen, int row)
{
    if (screen->call_path_length == 0)
        return row;
    const struct frame *frames = screen->table.analysis->stacks.frames;
    char *text = must_strdup(screen->table.count > 0 ? "callers of" : "no callers of");
    /* The frame whose callers these are comes first, so that it survives a narrow screen. */
    for (size_t i = screen->call_path_length; i-- > 0;) {
        char *longer =
            must_format("%s %s%s", text, frames[screen->call_path[i]].function, i > 0 ? " >" : "");
        free(text);
        text = longer;
    }
    draw_and_free(row, A_BOLD, text_escaped(text));
    free(text);
    return row + 1;
}

static void draw_table(struct screen *screen, int row)
{
    const struct frame_table *table = &screen->table;
    draw_and_free(row++, A_BOLD | A_UNDERLINE, table_heading(table, COLS));
    screen->table_rows = LINES - 1 - row > 1 ? LINES - 1 - row : 1;

    size_t rows = screen->table_rows;
    if (screen->first_shown > screen->selected)
        screen->first_shown = screen->selected;
    if (screen->first_shown + rows <= screen->selected)
        screen->first_shown = screen->selected - rows + 1;
    for (size_t i = screen->first_shown; i < table->count && i < screen->first_shown + rows; i++)
        draw_and_free(row++, i == screen->selected ? A_REVERSE : A_NORMAL,
                      table_line(table, i, COLS));
}

static void draw_output(void)
{
    terminal_draw(0, A_BOLD, "the command's output");
    char *text = terminal_read_held();
    const char **lines = must_alloc(LINES, sizeof *lines);
    int rows = LINES - 2, count = 0;
    char *rest = text;
    while (rows > 0 && rest != NULL && *rest != '\0')
        lines[count++ % rows] = strsep(&rest, "\n");
    for (int row = 0, first = count > rows ? count - rows : 0; first + row < count; row++)
        draw_and_free(1 + row, A_NORMAL, text_escaped(lines[(first + row) % rows]));
    free(lines);
    free(text);
}

static void draw_keys(const struct screen *screen)
{
    const char *keys = "q quit  s sort  p pause  Enter callers  Left back";
    if (screen->shows_output)
        keys = "q quit  o back";
    else if (COLS < WIDE)
        keys = "q quit  s sort  p pause  Enter callers";
    bool is_tree = screen->top->run->trace_count > 1 && !screen->shows_output;
    bool all = screen->top->launch != NULL && !screen->shows_output;
    draw_and_free(LINES - 1, A_REVERSE,
                  must_format("%s%s%s%s", screen->is_frozen ? "PAUSED  " : "", keys,
                              all ? "  o output" : "", is_tree ? "  n next process" : ""));
}

static void draw(struct screen *screen)
{
    erase();
    if (screen->shows_output)
        draw_output();
    else if (top_has_data(screen->top))
        draw_table(screen, draw_call_path(screen, draw_charts(screen, draw_summary(screen, 0))));
    else
        terminal_draw(0, A_NORMAL, "waiting for the trace to begin");
    if (LINES > 2)
        draw_keys(screen);
    refresh();
}

static void move_cursor(struct screen *screen, long rows)
{
    long last = (long)screen->table.count - 1;
    long target = (long)screen->selected + rows;
    target = target > last ? last : target;
    screen->selected = target < 0 ? 0 : target;
    screen->follows_selection = true;
}

static void open_callers(struct screen *screen)
{
    if (screen->table.count == 0)
        return;
    GROW(screen->call_path, screen->call_path_capacity, screen->call_path_length + 1);
    screen->call_path[screen->call_path_length] = screen->table.entries[screen->selected].frame;
    start_at_top(screen, screen->call_path_length + 1);
}

static void go_back(struct screen *screen)
{
    if (screen->shows_output) {
        screen->shows_output = false;
    } else if (screen->call_path_length > 0) {
        start_at_top(screen, screen->call_path_length - 1);
        select_frame(screen, screen->call_path[screen->call_path_length]);
        screen->follows_selection = true;
    }
}

static void sort_by_next(struct screen *screen)
{
    struct top *top = screen->top;
    bool promotes = top_has_data(top) && top->follower->analysis->summary.has_minor_heap;
    top->sort = top->sort + 1 < (promotes ? COLUMN_COUNT : COLUMN_PROMOTED) ? top->sort + 1 : 0;
    start_at_top(screen, screen->call_path_length);
}

static void take_key(struct screen *screen, int key)
{
    long all = (long)screen->table.count;
    if (key == KEY_DOWN || key == 'j' || key == KEY_UP || key == 'k')
        move_cursor(screen, key == KEY_DOWN || key == 'j' ? 1 : -1);
    else if (key == KEY_NPAGE || key == KEY_PPAGE)
        move_cursor(screen, key == KEY_NPAGE ? screen->table_rows : -screen->table_rows);
    else if (key == KEY_END || key == KEY_HOME)
        move_cursor(screen, key == KEY_END ? all : -all);
    else if (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)
        open_callers(screen);
    else if (key == KEY_LEFT || key == KEY_BACKSPACE || key == KEY_DELETE || key == KEY_ESCAPE)
        go_back(screen);
    else if (key == 's')
        sort_by_next(screen);
    else if (key == 'p' || key == ' ')
        screen->is_frozen = !screen->is_frozen;
    else if (key == 'o' && screen->top->launch != NULL)
        screen->shows_output = !screen->shows_output;
    else if (key == 'n' && top_next_process(screen->top))
        start_at_top(screen, 0);
    else if (key == KEY_REDRAW)
        clearok(curscr, true);
}

/* Returns the time until the next update, in nanoseconds. */
static uint64_t update(struct screen *screen)
{
    struct top *top = screen->top;
    if (top_update(top))
        start_at_top(screen, 0);
    else
        make_table(screen);
    if (top->follower != NULL && top->follower->is_behind)
        return 0;
    bool awaits_last_scan = top->growth.child != 0 && top->growth.began_after_end;
    return screen->table.count > 0 && !awaits_last_scan ? top->interval_ns
                                                        : POLL_MS * UINT64_C(1000000);
}

void top_run_screen(struct top *top)
{
    struct screen screen = {.top = top};
    uint64_t due_ns = 0;
    for (int key = ERR; key != 'q' && top_signal() == 0;) {
        bool is_due = !screen.is_frozen && monotonic_ns() >= due_ns;
        if (key != ERR)
            take_key(&screen, key);
        else if (is_due)
            due_ns = monotonic_ns() + update(&screen);
        if (!top_has_data(top) && top_has_ended(top))
            break;
        if (key != ERR || is_due)
            draw(&screen);
        key = terminal_key(!screen.is_frozen && monotonic_ns() >= due_ns ? 0 : POLL_MS);
    }
    free(screen.table.entries);
    free(screen.call_path);
}
