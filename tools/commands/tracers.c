/* memgc stap and memgc bpftrace: run one of our scripts on a command or on a running process. */
#include "tools/commands/cli/command.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/tracers/tracing.h"

#include <limits.h>
#include <string.h>

enum { OPTION_STAP = OPTION_LONG, OPTION_THRESHOLD = OPTION_SHARED, OPTION_INTERVAL };

static const struct cli_option shared_options[] = {
    {"pid", 'p', "PID", "trace a running process, until it ends or Ctrl-C"},
    {"output", 'o', "FILE", "write the script's output to FILE"},
    {"threshold", OPTION_THRESHOLD, "TIME", "the least pause that slow-pauses shows (default 1ms)"},
    {"interval", OPTION_INTERVAL, "TIME", "the time between the tables of leaks (default 10s)"},
    {0},
};

static void take_option(struct tracing *tracing, const struct cli_args *args, int key)
{
    const uint64_t ns_per_s = 1000000000;
    struct tracer *tracer = &tracing->tracer;
    if (key == 'p') {
        tracing->pid = (pid_t)cli_count(args, 1, INT_MAX);
    } else if (key == 'o') {
        tracing->output_path = args->value;
    } else if (key == OPTION_THRESHOLD) {
        tracer->setting = "threshold_us";
        tracer->setting_value = cli_duration_ns(args) / 1000;
    } else if (cli_duration_ns(args) % ns_per_s == 0) {
        tracer->setting = "interval_s";
        tracer->setting_value = cli_duration_ns(args) / ns_per_s;
    } else {
        cli_usage_error("--interval takes whole seconds, or 0 for no table before the last");
    }
}

static bool has_dashes(const struct cli_args *args)
{
    for (int i = 0; i < args->argc; i++) {
        if (strcmp(args->argv[i], "--") == 0)
            return true;
    }
    return false;
}

static void take_operands(struct tracing *tracing, const struct cli_args *args)
{
    cli_expect_operands(args, 1, tracing->pid != 0 ? 1 : INT_MAX, "script");
    if (tracing->pid == 0 && (args->operand_count == 1 || !has_dashes(args)))
        cli_usage_error("name a process with --pid, or give a command after '--'");
    tracing->command = tracing->pid == 0 ? args->operands + 1 : NULL;
    tracing->tracer.script = script_read(args->operands[0], tracing->tracer.dialect->extension);
}

static int print_plain_command(struct tracing *tracing)
{
    char *line = stap_plain_command(tracing);
    puts(line);
    free(line);
    return EXIT_SUCCESS;
}

static int run_stap(struct cli_args *args)
{
    struct tracing tracing = {.tracer.dialect = &stap_dialect};
    bool is_dry_run = false;
    for (int key; (key = cli_next_option(args));) {
        if (key == 'n')
            is_dry_run = true;
        else if (key == 'G')
            command_line_take(&tracing.tracer.options, must_format("-G%s", args->value));
        else if (key == OPTION_STAP)
            command_line_add(&tracing.tracer.options, args->value);
        else
            take_option(&tracing, args, key);
    }
    take_operands(&tracing, args);
    int status = is_dry_run ? print_plain_command(&tracing) : tracing_run(&tracing);
    tracing_free(&tracing);
    return status;
}

static const struct cli_option stap_options[] = {
    {"global", 'G', "NAME=VALUE", "set one of the script's globals, such as rows or depth"},
    {"stap-option", OPTION_STAP, "WORD", "pass WORD on to stap"},
    {"dry-run", 'n', NULL, "print the plain stap command, and run nothing"},
    {0},
};

const struct command stap_command = {
    .name = "stap",
    .summary = "run one of memgc's SystemTap scripts",
    .usage = "[OPTION]... SCRIPT (--pid PID | -- COMMAND...)",
    .description = "SCRIPT is a path, or one of " SCRIPT_NAMES ". A program that has no probes is "
                   "given them. stap needs root and the kernel's headers.",
    .examples = "# A line a second about an OCaml program\n"
                "memgc stap gcstat -- ./app\n"
                "# The stacks that hold the most memory in a running server\n"
                "memgc stap leaks -G depth=8 --pid 1234\n",
    .options = stap_options,
    .shared_options = shared_options,
    .run = run_stap,
};

static int run_bpftrace(struct cli_args *args)
{
    struct tracing tracing = {.tracer.dialect = &bpftrace_dialect};
    for (int key; (key = cli_next_option(args));)
        take_option(&tracing, args, key);
    take_operands(&tracing, args);
    tracing.tracer.folds = script_is(&tracing.tracer.script, "folded.bt");
    int status = tracing_run(&tracing);
    tracing_free(&tracing);
    return status;
}

const struct command bpftrace_command = {
    .name = "bpftrace",
    .summary = "run one of memgc's bpftrace scripts",
    .usage = "[OPTION]... SCRIPT (--pid PID | -- COMMAND...)",
    .description = "SCRIPT is a path, or one of " SCRIPT_NAMES ". It sees one process. A program "
                   "that has no probes is given them. bpftrace needs root.",
    .examples = "# A line a second about a running server\n"
                "memgc bpftrace gcstat --pid 1234\n"
                "# The stack behind each long pause\n"
                "memgc bpftrace slow-pauses --threshold 5ms -- ./app\n",
    .options = shared_options,
    .run = run_bpftrace,
};
