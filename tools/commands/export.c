/* memgc export: picks a format, and sees that its file appears whole or not at all. */
#include "tools/analysis/holder_profile.h"
#include "tools/analysis/root_paths.h"
#include "tools/commands/view/view.h"
#include "tools/formats/format.h"
#include "tools/support/memory.h"
#include "tools/support/output.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum format { FORMAT_PPROF, FORMAT_FOLDED, FORMAT_PERFETTO, FORMAT_HTML, FORMAT_UNKNOWN };
#define FORMAT_CHOICES "pprof|folded|perfetto|html"

static const struct {
    void (*write)(struct export_job *job);
    const char *file_names; /* for fnmatch() */
} formats[] = {
    [FORMAT_PPROF] = {export_pprof, "*.@(pprof|pb.gz)"},
    [FORMAT_FOLDED] = {export_folded, "*.folded"},
    [FORMAT_PERFETTO] = {export_perfetto, "*.json"},
    [FORMAT_HTML] = {export_html, "*.@(html|htm)"},
};

enum { OPTION_FORMAT = OPTION_LONG, OPTION_BY, OPTION_MAX_STACKS, OPTION_MAX_SIZE };

static const struct cli_option options[] = {
    {"format", OPTION_FORMAT, FORMAT_CHOICES, "what to write (default: as the name of OUT ends)"},
    {"output", 'o', "OUT", "where to write it (default: standard output)"},
    {"by", OPTION_BY, MEASURE_OR_HELD_CHOICES,
     "what to weigh stacks by; held makes stacks of a snapshot's holders (default: allocated)"},
    {"max-stacks", OPTION_MAX_STACKS, "N", "merge the smallest stacks until so many are left"},
    {"max-size", OPTION_MAX_SIZE, "SIZE", "merge them until the output, uncompressed, is so small"},
    {0},
};

struct export_request {
    struct export_job job; /* first, so that each pointer converts to the other */
    const struct cli_args *args;
    enum trace_outcome outcome;
    enum format format;
    const char *output;
    bool by_given;
    bool by_holder; /* the measure is then MEASURE_LIVE */
    struct filter *filter;

    /* Zeros unless holders may be exported as stacks. */
    struct groups groups;
    struct root_paths paths;
    struct analysis holder_profile;
};

static enum format format_of_name(const char *path)
{
    enum format format = 0;
    while (format < FORMAT_UNKNOWN &&
           fnmatch(formats[format].file_names, path, FNM_EXTMATCH | FNM_CASEFOLD) != 0)
        format++;
    return format;
}

static void parse_request(struct cli_args *args, struct export_request *request)
{
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_FORMAT) {
            request->format = args->choice;
        } else if (key == 'o') {
            request->output = args->value;
        } else if (key == OPTION_BY) {
            request->by_holder = args->choice == CHOICE_HELD;
            request->job.by = request->by_holder ? MEASURE_LIVE : args->choice;
            request->by_given = true;
        } else if (key == OPTION_MAX_STACKS) {
            request->job.cap.stacks = cli_count(args, 1, UINT32_MAX);
        } else if (key == OPTION_MAX_SIZE) {
            request->job.cap.bytes = cli_size(args);
            if (request->job.cap.bytes < PROFILE_LEAST_BYTES)
                cli_usage_error("--max-size must be at least %dK", PROFILE_LEAST_BYTES / 1024);
        } else {
            filter_parse_option(request->filter, args);
            struct export_job *job = &request->job;
            job->options = must_realloc(job->options, job->option_count + 1, sizeof *job->options);
            job->options[job->option_count++] =
                (struct export_option){args->option->name, args->value};
        }
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    if (request->format == FORMAT_UNKNOWN)
        request->format = format_of_name(request->output);
    filter_default_site(request->filter,
                        request->format == FORMAT_HTML ? SITE_OWN : SITE_INNERMOST);
}

static void check_request(const struct export_request *request)
{
    if (request->format == FORMAT_UNKNOWN)
        cli_usage_error("name a format: --format " FORMAT_CHOICES);
    if (request->format == FORMAT_PERFETTO && (request->by_given || request->filter->active))
        cli_usage_error("a Perfetto trace holds no stacks, so it takes neither --by nor filters");
    if (request->format > FORMAT_FOLDED && (request->job.cap.stacks || request->job.cap.bytes))
        cli_usage_error("--max-stacks and --max-size apply to pprof and folded stacks");
    if (request->format != FORMAT_FOLDED && strcmp(request->output, "-") == 0 &&
        isatty(STDOUT_FILENO))
        cli_usage_error("this format is not for a terminal: name a file with -o");
    /* One of the inputs, or as in `-o app.ctf*`, where the name of the output was forgotten. */
    if (trace_is_at(request->output))
        cli_usage_error("the output would replace the trace %s", request->output);
    if (request->job.by == MEASURE_CPU)
        filter_expect_cpu_options(request->filter);
}

/* What could be read of a damaged trace is worth having, but not at the price of an older file. */
static bool finish_output(struct output *output, enum trace_outcome outcome)
{
    if (outcome == TRACE_DAMAGED && output->temporary && access(output->path, F_OK) == 0) {
        cli_note("%s is left as it was; name a new file to export what could be read",
                 output->path);
    } else if (outcome != TRACE_UNREADABLE) {
        return output_commit(output) && outcome == TRACE_READ;
    }
    output_discard(output);
    return false;
}

/* A saved snapshot has no samples, so its holders are all that it has to export. */
static void take_holders(struct export_request *request)
{
    struct export_job *job = &request->job;
    bool has_only_holders = job->analysis->file.info.rate == 0 && job->analysis->row_count == 0 &&
                            request->paths.contents.is_counted;
    if (!request->by_holder && !has_only_holders)
        return;
    if (request->paths.heap_count == 0) {
        cli_error("there is no snapshot to export; 'memgc why --pid PID -o FILE' and 'memgc "
                  "record --paths' take them");
        request->outcome = TRACE_UNREADABLE;
        return;
    }
    root_paths_rank(&request->paths);
    holder_profile_make(&request->holder_profile, &request->paths.contents);
    request->holder_profile.locator = job->analysis->locator;
    job->analysis = &request->holder_profile;
    job->by = MEASURE_LIVE;
}

static bool read_traces(struct export_job *job)
{
    struct export_request *request = (struct export_request *)job;
    request->outcome =
        view_read(job->analysis, request->args->operands, request->args->operand_count);
    if (request->outcome != TRACE_UNREADABLE && request->groups.analysis)
        take_holders(request);
    return request->outcome != TRACE_UNREADABLE;
}

static bool write_export(struct export_request *request)
{
    struct output output;
    if (!output_open(&output, request->output, 0666))
        return false;

    enum analysis_depth depth =
        request->format == FORMAT_PERFETTO ? ANALYSIS_SITES : ANALYSIS_STACKS;
    struct export_job *job = &request->job;
    struct analysis *analysis = job->analysis = analysis_create(request->filter, depth);
    if (request->format <= FORMAT_FOLDED && (!request->by_given || job->by == MEASURE_LIVE)) {
        request->groups.analysis = analysis;
        root_paths_observe(&request->paths, analysis, &request->groups);
        request->paths.choice.samples_only = request->filter->narrows_heaps;
    }
    job->filter = request->filter;
    job->paths = request->args->operands;
    job->path_count = request->args->operand_count;
    job->out = output.stream;
    job->read = read_traces;
    formats[request->format].write(job);
    bool written = finish_output(&output, request->outcome);

    if (written && job->by == MEASURE_CPU &&
        job->analysis->summary.weights[MEASURE_CPU].samples == 0)
        cli_warning("there are no CPU samples to export; memgc record --cpu takes them");
    holder_profile_free(&request->holder_profile);
    root_paths_free(&request->paths);
    groups_free(&request->groups);
    analysis_destroy(analysis);
    return written;
}

static int run(struct cli_args *args)
{
    struct export_request request = {
        .args = args, .format = FORMAT_UNKNOWN, .output = "-", .filter = filter_create()};
    parse_request(args, &request);
    check_request(&request);
    bool written = write_export(&request);
    free(request.job.options);
    filter_destroy(request.filter);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command export_command = {
    .name = "export",
    .summary = "write a trace as a web page, or for pprof, Perfetto or a flame graph",
    .usage = "[--format FORMAT] [-o OUT] [OPTION...] FILE...",
    .description = "Several files add up. Without --format, an OUT that ends in .html, .pb.gz, "
                   ".pprof, .folded or .json (Perfetto) names the format.",
    .examples = "# A page with a timeline, flame graphs and a table of sites\n"
                "memgc export -o report.html memgc.ctf\n"
                "# A heap profile for go tool pprof\n"
                "memgc export --format pprof -o heap.pb.gz memgc.ctf\n"
                "# A flame graph of what was never freed\n"
                "memgc export --format folded --by live memgc.ctf | flamegraph.pl >live.svg\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
