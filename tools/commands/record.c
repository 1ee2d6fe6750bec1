#include "base/geometric.h"
#include "encoder/recording.h"
#include "tools/attach/refusal.h"
#include "tools/commands/cli/command.h"
#include "tools/recorder/flight/flight.h"
#include "tools/recorder/run_folders.h"
#include "tools/recorder/supervisor.h"
#include "tools/support/message.h"
#include "tools/support/path.h"
#include "tools/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_OUTPUT "memgc.ctf"

enum { MAX_CPU_HZ = 10000 };
enum {
    OPTION_RATE = OPTION_LONG,
    OPTION_CHILDREN,
    OPTION_CPU,
    OPTION_DURATION,
    OPTION_MAX_SIZE,
    OPTION_PATHS,
    OPTION_PATHS_AT,
    OPTION_DEBUGINFOD,
    OPTION_OUTPUT_DIR,
    OPTION_NO_ADAPTER /* plus the adapter's number */
};

static const struct cli_option options[] = {
    {"output", 'o', "FILE",
     "the first process's trace (default " DEFAULT_OUTPUT "); others go to FILE.PID"},
    {"output-dir", OPTION_OUTPUT_DIR, "DIR",
     "put the traces in a new folder in DIR, and point DIR/" RUN_LATEST_LINK " to it"},
    {"pid", 'p', "PID", "record a process that is running, and leave it running"},
    {"children", OPTION_CHILDREN, NULL, "with --pid: also its descendants, present and future"},
    {"duration", OPTION_DURATION, "TIME", "stop recording after so long; the program goes on"},
    {"rate", OPTION_RATE, "R",
     "bytes between samples, such as 512K, or samples per word (default 1e-4, about 80K); 1 "
     "records every block"},
    {"cpu", OPTION_CPU, "HZ", "also sample each thread's stack HZ times a second of its CPU time"},
    {"max-size", OPTION_MAX_SIZE, "SIZE",
     "keep each trace within SIZE: the recent past, and all older blocks that are still live"},
    {"paths", OPTION_PATHS, NULL, "at the end, take a snapshot of each process for 'memgc why'"},
    {"paths-at", OPTION_PATHS_AT, "SIZE", "take one when a process's RSS first passes SIZE"},
    {"debuginfod", OPTION_DEBUGINFOD, NULL,
     "fetch missing debug information from the servers in DEBUGINFOD_URLS"},
#define ADAPTER(name)
#define OPTIONAL_ADAPTER(name, variable, help) \
    {"no-" #name, OPTION_NO_ADAPTER + ADAPTER_##name, NULL, help},
#include "runtime/adapters/adapters.def"
    {0},
};

static void read_options(struct cli_args *args, struct job *job)
{
    for (int key; (key = cli_next_option(args));)
        switch (key) {
        case 'o':
            job->output = args->value;
            break;
        case OPTION_OUTPUT_DIR:
            job->runs = args->value;
            break;
        case 'p':
            job->program = (pid_t)cli_count(args, 1, INT_MAX);
            break;
        case OPTION_CHILDREN:
            job->children = true;
            break;
        case OPTION_DURATION:
            job->duration_ns = cli_duration_ns(args);
            if (job->duration_ns == 0)
                cli_usage_error("--duration must be above 0");
            break;
        case OPTION_RATE:
            job->rate = cli_rate(args);
            if (job->rate == 0)
                cli_usage_error("--rate must be above 0");
            break;
        case OPTION_CPU:
            job->cpu_period_ns = 1000000000 / cli_count(args, 1, MAX_CPU_HZ);
            break;
        case OPTION_MAX_SIZE:
            job->max_bytes = cli_size(args);
            if (job->max_bytes < FLIGHT_LEAST_BYTES)
                cli_usage_error("--max-size must be %d KiB or more", FLIGHT_LEAST_BYTES / 1024);
            break;
        case OPTION_PATHS:
            job->paths = true;
            break;
        case OPTION_PATHS_AT:
            job->paths_at_bytes = cli_size(args);
            if (job->paths_at_bytes == 0)
                cli_usage_error("--paths-at must be above 0");
            break;
        case OPTION_DEBUGINFOD:
            job->debuginfod = true;
            break;
        default:
            job->disabled_adapters |= 1u << (key - OPTION_NO_ADAPTER);
        }
    if (job->program && args->operand_count > 0)
        cli_usage_error("give --pid or a command, but not both");
    if (job->children && !job->program)
        cli_usage_error("--children goes with --pid; a command's children are always recorded");
    if (!job->program) {
        cli_expect_operands(args, 1, INT_MAX, "command");
        job->command = args->operands;
    }
    if (job->output && job->runs)
        cli_usage_error("give --output or --output-dir, but not both");
    job->summarise = (!job->output && !job->runs) || isatty(STDERR_FILENO);
    if (!job->output)
        job->output = DEFAULT_OUTPUT;
    if (strcmp(job->output, "-") == 0)
        cli_usage_error(
            "standard output is the program's; to pipe the trace, give -o a named pipe");
}

/* Keeps our files from getting the number of a standard stream that is closed. The placeholders
 * are close-on-exec, so the program still finds it closed. */
static void fill_closed_streams(void)
{
    int descriptor;
    do
        descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

/* They may be something that the user wants to keep, so they are not removed. */
static void warn_of_old_siblings(const struct job *job)
{
    if (!job->file.regular)
        return;
    struct siblings siblings = path_find_siblings(job->file.path, "");
    size_t count = siblings.count;
    siblings_free(&siblings);
    if (count > 0)
        cli_warning("%zu older %s named like %s.PID; --output-dir keeps runs apart", count,
                    count == 1 ? "file is" : "files are", job->output);
}

/* Returns whether the file is new. */
static bool open_output(struct job *job)
{
    int error = memgc_file_open(&job->file, job->output, O_EXCL);
    bool created = error == 0;
    if (error == -EEXIST)
        error = memgc_file_open(&job->file, job->output, 0);
    if (error)
        cli_fatal("cannot write %s: %s", job->output, memgc_recording_strerror(error));
    if (job->max_bytes && !flight_can_replace(&job->file))
        cli_fatal(
            "--max-size needs a regular file in a directory that can be written, and %s is not",
            job->output);
    warn_of_old_siblings(job);
    return created;
}

static void open_folder(struct job *job)
{
    job->folder = run_folders_create(job->runs);
    if (!job->folder)
        cli_fatal("cannot make a folder in %s: %m", job->runs);
    job->output = path_join(job->folder, RUN_FIRST_TRACE);
}

/* Called before the output is opened, so that a refusal leaves an older trace as it was. */
static void check_process(const struct job *job)
{
    struct purpose purpose = {.records = true, .samples_cpu = job->cpu_period_ns > 0};
    char *refusal = refusal_text(job->program, refusal_find(job->program, purpose));
    if (refusal)
        cli_fatal("%s", refusal);
}

static int run_record(struct cli_args *args)
{
    struct job job = {.rate = GEOMETRIC_DEFAULT_RATE, .joined_pids = {-1, -1}};
    read_options(args, &job);
    fill_closed_streams();
    if (!job.command)
        check_process(&job);
    if (job.runs)
        open_folder(&job);
    bool created = open_output(&job);

    if (job.command)
        supervise(&job);
    else if (supervise_attached(&job) == EXIT_SUCCESS)
        return EXIT_SUCCESS;
    int error = errno;
    if (created)
        unlink(job.output);
    if (job.folder)
        rmdir(job.folder);
    if (!job.command)
        return EXIT_FAILURE;
    cli_error("cannot run %s: %s", job.command[0], strerror(error));
    return process_failure_status(error);
}

const struct command record_command = {
    .name = "record",
    .summary = "run a program, and sample its allocations into a trace",
    .usage = "[-o FILE | --output-dir DIR] [OPTION]... (--pid PID | -- COMMAND...)",
    .description =
        "Records a dynamically linked program as it is: its malloc and operator new, "
        "and any Python, libmemgc, OCaml or Boehm heap. Streams, signals and the exit status "
        "pass through. Each further process or executed program gets a trace of its own.",
    .examples = "memgc record -o app.ctf -- ./app --port 8080\n"
                "# Look at a service that is running already\n"
                "memgc record --pid 4242 --children --duration 1min\n"
                "# Count every block exactly\n"
                "memgc record --rate 1 -- ./app\n"
                "# Leave it on for weeks, and see what was live when it was killed\n"
                "memgc record --max-size 64M --output-dir runs -- ./app\n"
                "memgc report --by live runs/latest\n"
                "# Add up all the processes of a build\n"
                "memgc record --output-dir runs -- make\n"
                "memgc report runs/latest\n",
    .options = options,
    .runs_program = true,
    .run = run_record,
};
