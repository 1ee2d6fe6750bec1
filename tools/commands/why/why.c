/* memgc why: takes or reads snapshots, and holds what is lost to a limit. */
#include "base/clock.h"
#include "tools/commands/why/answer.h"
#include "tools/recorder/snapshot_request.h"
#include "tools/recorder/snapshot_trace.h"
#include "tools/support/memory.h"
#include "tools/support/output.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { DEFAULT_ROWS = 10, DEFAULT_PATHS = 3, REFRESH_SECONDS = 30, THROUGH_FILE_SECONDS = 600 };
enum {
    OPTION_PATHS = OPTION_LONG,
    OPTION_GROUP,
    OPTION_SNAPSHOT,
    OPTION_REFRESH,
    OPTION_THROUGH_FILE,
    OPTION_DEBUGINFOD,
    OPTION_MAX_LOST,
    OPTION_JSON
};

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "take a snapshot of a running process; nothing is loaded into it"},
    {"output", 'o', "FILE", "with --pid or a core: also keep the snapshot, as a trace"},
    {"debuginfod", OPTION_DEBUGINFOD, NULL,
     "with --pid or a core: fetch missing debug information from the servers in DEBUGINFOD_URLS"},
    {"refresh", OPTION_REFRESH, NULL, "first ask a running 'memgc record' for a new snapshot"},
    {"through-file", OPTION_THROUGH_FILE, NULL,
     "with --pid or --refresh: do not fork the program, but stop it while its memory goes to disk"},
    {"snapshot", OPTION_SNAPSHOT, "N", "show a trace's Nth snapshot (default: its last)"},
    {"limit", 'n', "N",
     "show so many rows of each list; 0 shows all (default: 10, and all in JSON)"},
    {"paths", OPTION_PATHS, "N",
     "and so many paths below each holder or site (default: 3, and all in JSON)"},
    {"group", OPTION_GROUP, GROUPING_CHOICES, "what to take for a site (default: line)"},
    {"max-lost", OPTION_MAX_LOST, "SIZE",
     "exit with 3 if more than this is lost, such as 0 or 10M, and with 1 if more may be"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct why {
    struct filter *filter;
    struct snapshot_source source; /* with no pid and no core if traces are read */
    const char *output;
    size_t snapshot_number;
    bool refresh;
    bool json;
    bool has_max_lost;
    uint64_t max_lost_bytes;
    struct why_answer answer;
};

static bool takes_snapshot(const struct why *why)
{
    return why->source.pid || why->source.core;
}

static const char *explain_no_snapshot(const struct analysis *analysis)
{
    const struct fact *fact = analysis_fact(analysis, FACT_ALLOCATOR);
    if (fact ? allocator_named(fact->text) == ALLOCATOR_OCAML : !analysis->file.info.extended)
        return "memgc cannot take a snapshot of OCaml's heap";
    if (analysis->summary.growing_files > 0)
        return "The program is being recorded, so --refresh can ask for them";
    if (analysis->summary.endings.counts[ENDING_SIGNAL] > 0)
        return "A signal ended the program before any snapshot; record it with --paths-at SIZE, "
               "or ask for one with --refresh while it is being recorded";
    if (analysis->summary.endings.had_paths)
        return "The recording ended before the program called exit(); ask for a snapshot with "
               "--refresh while it is being recorded";
    return "Ask for them with --refresh while the program is being recorded, or at its end with "
           "'memgc record --paths'. 'memgc why --pid PID' needs no recording";
}

static void explain_gaps(const struct root_paths *paths)
{
    for (size_t i = 0; i < paths->refusal_count; i++)
        cli_warning("the %s heap of process %" PRIu64 " gave no snapshot: %s",
                    refused_heap_name(&paths->refusals[i]), paths->refusals[i].pid,
                    paths->refusals[i].reason);
    if (paths->heap_count == 0 && paths->refusal_count == 0)
        cli_warning("there are no root paths. %s. 'memgc report --by live --tree callers' shows "
                    "who allocated what is live",
                    explain_no_snapshot(paths->groups->analysis));
}

/* Returns a new string, or NULL if nothing stands in the way of a pass. */
static char *explain_doubt(const struct root_paths *paths, enum loss_verdict verdict)
{
    const struct summary *summary = &paths->groups->analysis->summary;
    const struct heap_contents *heap = &paths->contents;
    /* explain_gaps() has given the reason, unless only some of the heaps lack a snapshot. */
    if (verdict == LOSS_NO_SNAPSHOT && (paths->heap_count == 0 || paths->refusal_count > 0))
        return must_strdup("a heap has no snapshot");
    if (verdict == LOSS_NO_SNAPSHOT)
        return must_strdup("a malloc heap has no snapshot; 'memgc record --paths' takes one of "
                           "each process that exits");
    if (verdict == LOSS_BEFORE_ATTACH)
        return must_strdup("blocks from before the attach have no samples; 'memgc why --pid PID' "
                           "counts every block");
    if (verdict == LOSS_UNREACHED)
        return must_format("%s that no root reaches may be lost or alive",
                           human_bytes(heap->unreached.bytes).text);
    if (verdict == LOSS_UNSEARCHED)
        return must_format("%s was not searched, and could hide a leak",
                           human_bytes(heap->coverage.unsearched).text);
    if (verdict == LOSS_AFTER_SNAPSHOT)
        return must_format("%s was allocated after the last snapshot, and never freed; 'memgc "
                           "record --paths' takes one at the end",
                           view_estimate(MEASURE_LIVE, &paths->born_later).text);
    if (endings_missing_processes(&summary->endings) > 0)
        return must_strdup("a process of the run has no trace; --process picks those that have");
    if (summary->drops.samples > 0 && (!heap->is_counted || heap->live.samples > 0))
        return must_strdup("samples were dropped");
    return NULL;
}

/* A gate must not pass for want of evidence. Returns the exit status. */
static int hold_to_max_lost(const struct why *why, enum trace_outcome outcome)
{
    const struct root_paths *paths = &why->answer.run.paths;
    enum loss_verdict verdict = root_paths_judge_loss(paths, (double)why->max_lost_bytes);
    if (verdict == LOSS_EXCEEDS) {
        cli_error("%s is lost, which is more than %s",
                  view_estimate(MEASURE_LIVE, &paths->contents.lost).text,
                  human_bytes((double)why->max_lost_bytes).text);
        return EXIT_OVER_THRESHOLD;
    }
    char *doubt = explain_doubt(paths, verdict);
    if (!doubt)
        return view_exit_status(outcome);
    cli_error("cannot tell how much is lost, since %s", doubt);
    free(doubt);
    return EXIT_FAILURE;
}

/* Returns 0 if the trace does not say yet. */
static pid_t process_of(const char *path)
{
    struct trace_file *file = trace_is_being_recorded(path)
                                  ? trace_file_open(path, TRACE_FILE_QUIET, &trace_no_listener)
                                  : NULL;
    if (!file)
        return 0;
    const struct memgc_trace_event *first = trace_file_next(file);
    pid_t pid = first && first->kind == MEMGC_TRACE_INFO ? (pid_t)first->info.pid : 0;
    trace_file_close(file);
    return pid;
}

static void ask_for_snapshot(const char *path, bool through_file)
{
    int seconds = through_file ? THROUGH_FILE_SECONDS : REFRESH_SECONDS;
    int error =
        record_request_snapshot(path, process_of(path), through_file, seconds * NS_PER_SECOND);
    if (error == -ESRCH)
        cli_warning("%s is not being recorded; showing what it already holds", path);
    else if (error == -ETIMEDOUT)
        cli_warning("%s: no snapshot came in %d s; a libmemgc heap gives none while its program is "
                    "idle",
                    path, seconds);
    else if (error)
        cli_warning("cannot ask for a snapshot of %s: %s", path, strerror(-error));
}

static bool is_listed(const struct trace_list *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->paths[i], path) == 0)
            return true;
    return false;
}

/* Returns whether any is being recorded, apart from those that were `asked` before. */
static bool ask_each(const struct trace_list *list, const struct trace_list *asked,
                     bool through_file)
{
    bool has_asked = false;
    for (size_t i = 0; i < list->count; i++) {
        if (trace_is_being_recorded(list->paths[i]) && !is_listed(asked, list->paths[i])) {
            ask_for_snapshot(list->paths[i], through_file);
            has_asked = true;
        }
    }
    return has_asked;
}

/* Some processes of a run may have ended. That is worth a warning only if all have. The file of a
 * new process is made a moment after it starts, so the run is listed twice. */
static void refresh(const struct cli_args *args, bool through_file)
{
    struct trace_list first = {0}, second = {0};
    trace_list_add(&first, args->operands, args->operand_count, &trace_no_listener);
    bool has_asked = ask_each(&first, &second, through_file);
    trace_list_add(&second, args->operands, args->operand_count, &trace_no_listener);
    if (!ask_each(&second, &first, through_file) && !has_asked)
        ask_for_snapshot(first.paths[0], through_file);
    trace_list_free(&first);
    trace_list_free(&second);
}

static void parse_max_lost(struct why *why, const char *text)
{
    if (!parse_size(text, &why->max_lost_bytes))
        cli_usage_error("--max-lost takes a size such as 0, 512 or 10M, not '%s'", text);
    why->has_max_lost = true;
}

static void parse_option(struct why *why, struct cli_args *args, int key)
{
    if (key == 'p')
        why->source.pid = (pid_t)cli_count(args, 1, INT_MAX);
    else if (key == 'o')
        why->output = args->value;
    else if (key == OPTION_DEBUGINFOD)
        why->source.debuginfod = true;
    else if (key == OPTION_REFRESH)
        why->refresh = true;
    else if (key == OPTION_THROUGH_FILE)
        why->source.through_file = true;
    else if (key == OPTION_SNAPSHOT)
        why->snapshot_number = cli_count(args, 1, UINT32_MAX);
    else if (key == 'n')
        why->answer.row_limit = view_limit(args);
    else if (key == OPTION_PATHS)
        why->answer.path_limit = view_limit(args);
    else if (key == OPTION_GROUP)
        why->answer.run.groups.grouping = (enum grouping)args->choice;
    else if (key == OPTION_MAX_LOST)
        parse_max_lost(why, args->value);
    else if (key == OPTION_JSON)
        why->json = true;
    else
        filter_parse_option(why->filter, args);
}

static void choose_source(struct why *why, const struct cli_args *args)
{
    if (why->source.pid && args->operand_count > 0)
        cli_usage_error("give --pid or a file, but not both");
    if (!why->source.pid)
        cli_expect_operands(args, 1, INT_MAX, "trace file, core file or --pid");
    for (int i = 0; i < args->operand_count; i++)
        if (snapshot_source_is_elf(args->operands[i]))
            why->source.core = args->operands[i];
    if (why->source.core && args->operand_count > 1)
        cli_usage_error("give a core alone: it names its program, and -o keeps its snapshot as a "
                        "trace, which can go with others");
}

static bool holds_other_data(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           !trace_is_at(path);
}

static void check_options(const struct why *why)
{
    if (why->source.through_file && !why->refresh && !why->source.pid)
        cli_usage_error("--through-file says how to take a new snapshot, so it needs --refresh or "
                        "--pid");
    if (why->filter->lifetime_option)
        cli_usage_error("--%s needs the whole life of a block, so it does not apply here",
                        why->filter->lifetime_option);
    if (!takes_snapshot(why)) {
        if (why->output || why->source.debuginfod)
            cli_usage_error("--%s goes with --pid or a core; for a recording, give it to 'memgc "
                            "record'",
                            why->output ? "output" : "debuginfod");
        return;
    }
    if (why->refresh || why->filter->active)
        cli_usage_error("%s to a recording, and not to --pid or a core",
                        why->refresh ? "--refresh applies" : "filters apply");
    if (why->output && output_is_standard(why->output))
        cli_usage_error("the answer goes to standard output, so -o needs another file");
    if (why->output && why->source.core && output_is_input(why->output, why->source.core))
        cli_usage_error("the output would replace the core %s", why->source.core);
    if (why->output && trace_is_being_recorded(why->output))
        cli_usage_error("the output would replace %s, which is being recorded", why->output);
    if (why->output && holds_other_data(why->output))
        cli_usage_error("the output would replace %s, which is no trace", why->output);
}

static void parse_options(struct why *why, struct cli_args *args)
{
    for (int key; (key = cli_next_option(args));)
        parse_option(why, args, key);
    choose_source(why, args);
    check_options(why);
    filter_default_site(why->filter, SITE_OWN);
    if (why->answer.row_limit == 0)
        why->answer.row_limit = why->json ? SIZE_MAX : DEFAULT_ROWS;
    if (why->answer.path_limit == 0)
        why->answer.path_limit = why->json ? SIZE_MAX : DEFAULT_PATHS;
}

/* Returns the exit status. */
static int show_traces(struct why *why, char *const *operands, int count)
{
    struct why_answer *answer = &why->answer;
    const struct root_paths *paths = &answer->run.paths;
    run_snapshot_read(&answer->run, why->filter, why->snapshot_number, operands, count);
    enum trace_outcome outcome = answer->run.outcome;
    if (paths->heap_count > 0 && why->snapshot_number > paths->most_snapshots) {
        cli_error("there is no snapshot %zu: the last is number %zu", why->snapshot_number,
                  paths->most_snapshots);
        outcome = TRACE_UNREADABLE;
    }
    int status = view_exit_status(outcome);
    if (outcome != TRACE_UNREADABLE) {
        if (why->json)
            why_print_json(answer);
        else if (paths->heap_count > 0)
            why_print_text(answer);
        fflush(stdout);
        explain_gaps(paths);
        if (why->has_max_lost)
            status = hold_to_max_lost(why, outcome);
        else if (paths->heap_count == 0 && paths->refusal_count > 0)
            status = EXIT_FAILURE;
    }
    run_snapshot_free(&answer->run);
    return status;
}

static bool keep_copy(struct output *output, FILE *trace)
{
    char buffer[BUFSIZ];
    rewind(trace);
    for (size_t bytes; (bytes = fread(buffer, 1, sizeof buffer, trace)) > 0;)
        fwrite(buffer, 1, bytes, output->stream);
    return output_commit(output);
}

/* The output is opened first, so that the process is not stopped for nothing. */
static int show_new_snapshot(struct why *why)
{
    struct output output;
    if (why->output && !output_open(&output, why->output, S_IRUSR | S_IWUSR))
        return EXIT_FAILURE;
    int memory = memfd_create("memgc-snapshot", MFD_CLOEXEC);
    if (memory < 0)
        cli_fatal("cannot make a file in memory: %m");
    FILE *trace = must(fdopen(memory, "w+"));
    char *problem = snapshot_trace_write(&why->source, trace);
    if (problem && why->source.core)
        cli_fatal("%s gave no snapshot: %s", why->source.core, problem);
    if (problem)
        cli_fatal("process %d gave no snapshot: %s", why->source.pid, problem);
    if (fflush(trace) != 0 || ferror(trace))
        cli_fatal("cannot hold the snapshot in memory: %m");

    bool is_kept = !why->output || keep_copy(&output, trace);
    char *path = must_format("/proc/self/fd/%d", memory);
    int status = show_traces(why, &path, 1);
    free(path);
    fclose(trace);
    return status == EXIT_SUCCESS && !is_kept ? EXIT_FAILURE : status;
}

static int run(struct cli_args *args)
{
    struct why why = {.filter = filter_create()};
    parse_options(&why, args);
    if (why.refresh)
        refresh(args, why.source.through_file);
    int status = takes_snapshot(&why) ? show_new_snapshot(&why)
                                      : show_traces(&why, args->operands, args->operand_count);
    filter_destroy(why.filter);
    return status;
}

const struct command why_command = {
    .name = "why",
    .summary = "show what holds a heap's memory, of what types it is, and what is lost",
    .usage = "[OPTION]... (--pid PID | CORE | FILE...)",
    .description =
        "Searches every block of a running process or of a core file, with no recording; or shows "
        "the snapshots in a trace, where each holder also has the sites that allocated its blocks.",
    .examples = "# What holds the memory of a service that has already grown?\n"
                "memgc why --pid 4242 -o monday.ctf\n"
                "memgc why core.4242\n"
                "# While 'memgc record -o app.ctf' is still running\n"
                "memgc why --refresh app.ctf\n"
                "# In a CI job, after 'memgc record --paths -o test.ctf -- ./test'\n"
                "memgc why --max-lost 1M test.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
