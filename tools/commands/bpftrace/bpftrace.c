/* memgc bpftrace: runs one of our scripts on a command or on a running process.
 *
 * The scripts name no file, so that they serve static, shared and preloaded runtimes alike and
 * touch no other process. bpftrace allows that only with -p, so a command is started here.
 */
#include "tools/commands/bpftrace/tracee.h"
#include "tools/commands/bpftrace/tracer.h"
#include "tools/commands/cli/command.h"
#include "tools/elf/probe_notes.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define SCRIPT_NAMES "memgc, pauses, slow-pauses, gcstat, allocations, leaks, survival and folded"

enum { OPTION_THRESHOLD = OPTION_LONG };
enum { SIGNAL_POLL_MS = 100 };

static volatile sig_atomic_t interrupted;
static volatile sig_atomic_t command_pid;

/* A signal from the terminal is not passed on: the command has had it too. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    interrupted = true;
    if (command_pid != 0 && info->si_code != SI_KERNEL)
        kill(command_pid, number);
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
}

/* An installed tree may have been moved, so the folder beside the command comes first. */
static char *find_script_folder(void)
{
    char *self = must(realpath("/proc/self/exe", NULL));
    char *beside = must_format("%.*s../share/memgc", (int)(basename(self) - self), self);
    free(self);
    if (access(beside, F_OK) == 0)
        return beside;
    free(beside);
    if (access(PKGDATADIR, F_OK) != 0)
        cli_fatal("the scripts are not installed in " PKGDATADIR "; give the path of one");
    return must_strdup(PKGDATADIR);
}

static char *find_script(const char *name)
{
    if (strchr(name, '/') != NULL) {
        if (access(name, R_OK) != 0)
            cli_fatal("%s: %m", name);
        return must_strdup(name);
    }

    const char *dot = strrchr(name, '.');
    char *folder = find_script_folder();
    char *path = must_format("%s/%s%s", folder, name, dot && strcmp(dot, ".bt") == 0 ? "" : ".bt");
    free(folder);
    if (access(path, R_OK) != 0)
        cli_usage_error("there is no script '%s': the scripts are " SCRIPT_NAMES, name);
    return path;
}

/* A file that cannot be opened, as in a container, is left for bpftrace to judge. */
static bool may_have_probes(pid_t pid)
{
    char *line = must_format("/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (maps == NULL)
        cli_fatal("cannot look at process %d: %m", pid);

    bool found = false;
    for (size_t capacity = strlen(line); !found && getline(&line, &capacity, maps) > 0;) {
        char *path = strchr(line, '/');
        if (path == NULL || strstr(line, " r-xp ") == NULL)
            continue;
        path[strcspn(path, "\n")] = '\0';
        struct binary binary;
        if (binary_open(&binary, path) != NULL) {
            found = true;
        } else {
            found = gc_probes_present(&binary);
            binary_close(&binary);
        }
    }
    free(line);
    fclose(maps);
    return found;
}

static int report_failure(void)
{
    cli_error("bpftrace failed; 'memgc doctor' may say why");
    return EXIT_FAILURE;
}

static int trace_process(struct tracer *tracer, pid_t pid)
{
    if (!may_have_probes(pid))
        cli_fatal("process %d has none of memgc's probes; see 'memgc doctor /proc/%d/exe'", pid,
                  pid);
    catch_signals();
    if (!tracer_attach(tracer, pid))
        return report_failure();
    while (!interrupted && !tracer_has_ended(tracer, SIGNAL_POLL_MS))
        continue;
    return tracer_finish(tracer) ? EXIT_SUCCESS : report_failure();
}

/* A program with no probes, such as env or a shell script, may yet execute one that has them. */
static bool run_to_probes(struct tracee *tracee, const char *name)
{
    int programs = 0;
    while (tracee_run_to_entry(tracee)) {
        if (may_have_probes(tracee->pid))
            return true;
        if (programs++ == 0)
            cli_note("%s has none of memgc's probes; waiting for it to exec one that has", name);
    }
    if (programs > 0)
        cli_error("nothing was traced; see 'memgc doctor %s'", name);
    return false;
}

static int trace_command(struct tracer *tracer, char **command)
{
    struct tracee tracee;
    tracee_start(&tracee, command);
    command_pid = tracee.pid;
    catch_signals();

    int tracing = EXIT_FAILURE;
    if (run_to_probes(&tracee, command[0])) {
        if (!tracer_attach(tracer, tracee.pid)) {
            kill(tracee.pid, SIGKILL);
            tracee_finish(&tracee);
            return report_failure();
        }
        tracee_run_to_exit(&tracee);
        tracing = tracer_finish(tracer) ? EXIT_SUCCESS : report_failure();
    }
    int status = tracee_finish(&tracee);
    command_pid = 0;
    return status != EXIT_SUCCESS ? status : tracing;
}

static bool has_dashes(const struct cli_args *args)
{
    for (int i = 0; i < args->argc; i++) {
        if (strcmp(args->argv[i], "--") == 0)
            return true;
    }
    return false;
}

static int run(struct cli_args *args)
{
    struct tracer tracer = {.out = stdout};
    const char *output_path = NULL;
    char threshold_us[32];
    pid_t pid = 0;
    for (int key; (key = cli_next_option(args));) {
        if (key == 'p') {
            pid = (pid_t)cli_count(args, 1, INT_MAX);
        } else if (key == 'o') {
            output_path = args->value;
        } else {
            snprintf(threshold_us, sizeof threshold_us, "%" PRIu64, cli_duration_ns(args) / 1000);
            tracer.argument = threshold_us;
        }
    }
    cli_expect_operands(args, 1, pid != 0 ? 1 : INT_MAX, "script");
    if (pid == 0 && (args->operand_count == 1 || !has_dashes(args)))
        cli_usage_error("name a process with --pid, or give a command after '--'");

    char *script = find_script(args->operands[0]);
    tracer.script = script;
    tracer.folds = strcmp(basename(script), "folded.bt") == 0;
    if (output_path != NULL && (tracer.out = fopen(output_path, "we")) == NULL)
        cli_fatal("%s: %m", output_path);

    int status =
        pid != 0 ? trace_process(&tracer, pid) : trace_command(&tracer, args->operands + 1);
    if (output_path != NULL && (ferror(tracer.out) || fclose(tracer.out) != 0))
        cli_fatal("%s: could not write all the output", output_path);
    free(script);
    return status;
}

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "trace a running process, until it ends or Ctrl-C"},
    {"output", 'o', "FILE", "write the script's output to FILE"},
    {"threshold", OPTION_THRESHOLD, "TIME", "the least pause that slow-pauses shows (default 1ms)"},
    {0},
};

const struct command bpftrace_command = {
    .name = "bpftrace",
    .summary = "run one of memgc's bpftrace scripts",
    .usage = "[OPTION]... SCRIPT (--pid PID | -- COMMAND...)",
    .description = "SCRIPT is a path, or one of " SCRIPT_NAMES ". It sees one process, whether the "
                   "probes are in the executable or in a library. bpftrace needs root.",
    .examples = "# A line a second about a running server\n"
                "memgc bpftrace gcstat --pid 1234\n"
                "# The stack behind each long pause\n"
                "memgc bpftrace slow-pauses --threshold 5ms -- ./app\n",
    .options = options,
    .run = run,
};
