/* memgc top: a live view of a command that it starts, or of a trace that is being written. */
#include "tools/attach/refusal.h"
#include "tools/commands/top/top.h"
#include "tools/commands/view/view.h"

#ifdef HAVE_NCURSES
#include "tools/commands/top/terminal.h"
#endif

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { OPTION_BY = OPTION_LONG, OPTION_CHILDREN, OPTION_INTERVAL, OPTION_RATE };
enum { DEFAULT_INTERVAL_NS = 1000000000, LEAST_INTERVAL_NS = 100000000 };
enum { FILE_PATIENCE_MS = 1000, POLL_MS = 50 };

struct top_request {
    char **subject;   /* what memgc record is to record; NULL when following a file */
    char *process[4]; /* --pid, its value, and perhaps --children */
    const char *rate;
};

static void start(struct top *top, const struct top_request *request, int output)
{
    if (request->subject == NULL)
        return;
    launch_start(top->launch, request->subject, request->rate, output);
    top_open(top, top->launch->folder);
}

/* Returns the command's status if it has ended by itself. */
static int finish(struct top *top)
{
    int write_error = errno;
    int status = EXIT_SUCCESS;
    growth_scan_clear(&top->growth);
    if (run_follower_close(top->run) != TRACE_READ)
        status = EXIT_FAILURE;
    if (top->launch != NULL) {
        if (launch_poll(top->launch))
            status = top->launch->status;
        launch_finish(top->launch);
    }
    errno = write_error;
    return status;
}

static int show(struct top *top, const struct top_request *request)
{
    top_catch_signals();
#ifdef HAVE_NCURSES
    if (terminal_open()) {
        start(top, request, terminal_held_output());
        top_run_screen(top);
        int status = finish(top);
        terminal_close();
        return status;
    }
#endif
    start(top, request, -1);
    top_run_plain(top);
    return finish(top);
}

/* In `memgc record -o FILE ... & memgc top FILE`, the file may be a moment late. */
static bool open_patiently(struct top *top, const char *path)
{
    for (int waited_ms = 0; waited_ms < FILE_PATIENCE_MS && access(path, F_OK) != 0;)
        waited_ms += POLL_MS + poll(NULL, 0, POLL_MS);
    return top_open(top, path);
}

static void check_process(const struct cli_args *args, pid_t pid)
{
    if (args->operand_count > 0)
        cli_usage_error("give --pid, a command or a trace file, but only one");
    char *refusal = refusal_text(pid, refusal_find(pid, (struct purpose){.records = true}));
    if (refusal != NULL)
        cli_fatal("%s", refusal);
}

static int run(struct cli_args *args)
{
    struct top top = {.interval_ns = DEFAULT_INTERVAL_NS, .filter = filter_create()};
    struct top_request request = {0};
    pid_t pid = 0;
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_BY) {
            top.sort = args->choice;
        } else if (key == OPTION_INTERVAL) {
            top.interval_ns = cli_duration_ns(args);
        } else if (key == OPTION_RATE) {
            cli_rate(args);
            request.rate = args->value;
        } else if (key == 'p') {
            pid = (pid_t)cli_count(args, 1, INT_MAX);
            request.process[0] = "--pid";
            request.process[1] = (char *)args->value;
        } else if (key == OPTION_CHILDREN) {
            request.process[2] = "--children";
        } else {
            filter_parse_option(top.filter, args);
        }
    }
    filter_default_site(top.filter, SITE_OWN);
    if (top.interval_ns < LEAST_INTERVAL_NS)
        cli_usage_error("--interval must be at least 100ms");
    if (pid == 0 && request.process[2] != NULL)
        cli_usage_error("--children goes with --pid");
    if (pid != 0)
        check_process(args, pid);
    else
        cli_expect_operands(args, 1, INT_MAX, "command or trace file");

    struct top_launch launch;
    if (pid != 0 || args->after_dashes) {
        request.subject = pid != 0 ? request.process : args->operands;
        launch.attaches = pid != 0;
        top.launch = &launch;
    } else if (args->operand_count > 1) {
        cli_usage_error("give one trace file, or put '--' before a command");
    } else if (request.rate != NULL) {
        cli_usage_error("--rate is for a command; a trace has its rate already");
    } else if (!open_patiently(&top, args->operands[0])) {
        filter_destroy(top.filter);
        return EXIT_FAILURE;
    }

    int status = show(&top, &request);
    filter_destroy(top.filter);
    if (top_signal() != 0) {
        signal(top_signal(), SIG_DFL);
        raise(top_signal());
    }
    return status;
}

/* The choices of --by are in the order of enum column. */
static const struct cli_option options[] = {
    {"by", OPTION_BY, "live|growth|rate|allocated|promoted",
     "the column to sort by (default live)"},
    {"interval", OPTION_INTERVAL, "TIME", "the time between updates (default 1s)"},
    {"pid", 'p', "PID", "watch a process that is running, and leave it running"},
    {"children", OPTION_CHILDREN, NULL, "with --pid: also its descendants"},
    {"rate", OPTION_RATE, "R",
     "bytes between samples, or samples per word, as for record (default 1e-4)"},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "show live memory, rates, pauses and the top sites as a program runs",
    .usage = "[OPTION]... (-- COMMAND... | --pid PID | FILE | FOLDER)",
    .description =
        "Starts COMMAND, attaches to PID, or follows a run that is being recorded, with all its "
        "processes. It needs no root and "
        "no kernel support. Without a terminal it prints plain text at each interval.",
    .examples = "memgc top -- ./server --port 8080\n"
                "# Keep the trace too\n"
                "memgc record -o server.ctf -- ./server & memgc top server.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
