/* memgc top without a terminal: the same figures, as text that a log can hold. */
#include "tools/commands/top/top.h"

#include "base/clock.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { SITES_SHOWN = 10, POLL_MS = 100 };

static void print_and_free(char *line)
{
    puts(line);
    free(line);
}

static void print_frame(const struct top *top)
{
    for (int i = 0; i < TOP_SUMMARY_LINES; i++)
        print_and_free(top_summary_line(top, i));
    struct frame_table table = top_table(top, NULL, 0);
    print_and_free(table_heading(&table, INT_MAX));
    for (size_t i = 0; i < table.count && i < SITES_SHOWN; i++)
        print_and_free(table_line(&table, i, INT_MAX));
    free(table.entries);
    putchar('\n');
    fflush(stdout);
}

void top_run_plain(struct top *top)
{
    uint64_t due_ns = monotonic_ns() + top->interval_ns;
    for (;;) {
        /* A signal goes on to the command, and top ends if and when the command does. */
        if (top->launch != NULL && top_signal() != 0 && top_signal() != SIGPIPE)
            top_pass_signal(top);
        if (top_signal() != 0 || ferror(stdout))
            return;

        top_update(top);
        if (top->follower != NULL && top->follower->is_behind)
            continue;
        bool ended = top_has_ended(top);
        if (top_has_data(top) &&
            (ended || (monotonic_ns() >= due_ns && !top->growth.began_after_end))) {
            print_frame(top);
            due_ns = monotonic_ns() + top->interval_ns;
        }
        if (ended)
            return;
        poll(NULL, 0, POLL_MS);
    }
}
