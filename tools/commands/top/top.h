/* What memgc top is looking at, whichever way it shows it. */
#ifndef TOOLS_COMMANDS_TOP_TOP_H
#define TOOLS_COMMANDS_TOP_TOP_H

#include "tools/analysis/live/growth_scan.h"

#include <sys/types.h>

struct top_launch {
    char *folder;
    pid_t pid;     /* the recorder's, which passes signals on and exits as the command does */
    bool attaches; /* set beforehand: the "command" is --pid and its value */
    bool is_apart;
    bool has_ended;
    int status; /* once it has ended: as a shell would give it */
};

/* `rate` may be NULL. With an `output` other than -1, the command is kept apart from the terminal,
 * and writes there what it would have written to it. */
void launch_start(struct top_launch *launch, char **command, const char *rate, int output);

/* Updates has_ended, and returns it. */
bool launch_poll(struct top_launch *launch);

/* Ends the command if need be, by SIGTERM and after some seconds by SIGKILL, and deletes its
 * traces. */
void launch_finish(struct top_launch *launch);

struct top {
    struct top_launch *launch; /* NULL when following a file */
    struct run_follower *run;  /* NULL until a launch has begun */
    struct trace_follower
        *follower; /* on view: the run's total, or the process that the user has chosen */
    struct growth_scan growth;
    struct filter *filter;
    enum column sort;
    uint64_t interval_ns;
};

/* Takes note of signals from now on, instead of dying of them. */
void top_catch_signals(void);
/* The last signal that asked top to end, or 0. */
int top_signal(void);
/* Forgets that signal, and sends it to the command unless the terminal has. */
void top_pass_signal(const struct top *top);

/* Follows the run of a trace or a folder. Returns false after a message. */
bool top_open(struct top *top, const char *path);

/* Both return true if the analysis was replaced, which makes its ids void. */
bool top_update(struct top *top);
bool top_next_process(struct top *top);

/* Whether there is a process to show. */
bool top_has_data(const struct top *top);
/* Whether nothing more is to come. */
bool top_has_ended(const struct top *top);

/* The sites, or the callers at the end of `call_path`. The caller frees the entries. */
struct frame_table top_table(const struct top *top, const frame_id *call_path, size_t length);

enum { TOP_SUMMARY_LINES = 4 };

/* A line of the figures above the table, in a new string that is safe for a terminal. */
char *top_summary_line(const struct top *top, int index);

/* Each returns a new string, safe for a terminal. Columns are left out to suit `width`. */
char *table_heading(const struct frame_table *table, int width);
char *table_line(const struct frame_table *table, size_t index, int width);

/* Prints the figures at each interval, until the end. */
void top_run_plain(struct top *top);
/* Runs on an open terminal until the user quits, a signal comes, or all ends with no trace. */
void top_run_screen(struct top *top);

#endif
