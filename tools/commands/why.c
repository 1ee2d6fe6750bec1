/* memgc why: the paths from roots by which each site's live blocks are reached. */
#include "base/clock.h"
#include "tools/analysis/root_paths.h"
#include "tools/commands/view/view.h"
#include "tools/recorder/snapshot_request.h"
#include "tools/support/text.h"
#include "trace/allocators.h"
#include "trace/facts.h"
#include "trace/locks.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { DEFAULT_SITES = 10, DEFAULT_PATHS = 3, REFRESH_SECONDS = 30, THROUGH_FILE_SECONDS = 600 };
enum {
    OPTION_PATHS = OPTION_LONG,
    OPTION_GROUP,
    OPTION_REFRESH,
    OPTION_THROUGH_FILE,
    OPTION_MAX_LOST,
    OPTION_JSON
};

static const struct cli_option options[] = {
    {"limit", 'n', "N", "show so many sites; 0 shows all (default: 10, and all in JSON)"},
    {"paths", OPTION_PATHS, "N", "and so many paths for each (default: 3, and all in JSON)"},
    {"group", OPTION_GROUP, GROUPING_CHOICES, "what to show the paths of (default: line)"},
    {"refresh", OPTION_REFRESH, NULL, "first ask a running 'memgc record' for a new snapshot"},
    {"through-file", OPTION_THROUGH_FILE, NULL,
     "with --refresh: do not fork the program, but stop it while its memory goes to disk"},
    {"max-lost", OPTION_MAX_LOST, "SIZE",
     "exit with 3 if more than this is lost, such as 0 or 10M, and by more than noise"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct why {
    struct filter *filter;
    size_t site_limit;
    size_t path_limit;
    bool refresh, through_file;
    bool json;
    bool has_max_lost;
    uint64_t max_lost_bytes;
    struct groups groups;
    struct root_paths paths;
};

static void print_part(int used, double bytes, enum style style, const char *text)
{
    printf("%*s  %s", used - 2, human_bytes(bytes).text, text_style(style));
    text_print(stdout, text);
    puts(text_style(STYLE_PLAIN));
}

static void print_site(const struct why *why, const struct site_paths *site)
{
    const struct weight live = reach_live(&site->reach);
    putchar('\n');
    int used = printf("%10s %s %6s  ", human_bytes(live.bytes).text, view_error(&live).text,
                      human_percent(live.bytes / reach_live(&why->paths.total).bytes).text);
    groups_print(&why->groups, site->group, used);

    if (site->reach.lost.samples > 0)
        print_part(used, site->reach.lost.bytes, STYLE_RED, "lost: unreachable from any root");
    double rest = 0;
    for (size_t i = 0; i < site->holding_count; i++) {
        if (i < why->path_limit)
            print_part(used, site->holdings[i].weight.bytes, STYLE_CYAN, site->holdings[i].path);
        else
            rest += site->holdings[i].weight.bytes;
    }
    if (site->holding_count > why->path_limit)
        view_dim_line("%*s  by %zu more; --paths 0 shows all", used - 2, human_bytes(rest).text,
                      site->holding_count - why->path_limit);
    if (site->reach.garbage.samples > 0)
        view_dim_line("%*s  more is garbage", used - 2,
                      human_bytes(site->reach.garbage.bytes).text);
}

static void print_summary(const struct root_paths *paths)
{
    if (paths->heap_count == 1)
        view_field("Snapshot", "at %s of %s", human_duration(1000.0 * (double)paths->time_us).text,
                   human_duration(1000.0 * (double)paths->end_us).text);
    else
        view_field("Snapshots", "the last of each of %zu heaps", paths->heap_count);
    view_field("Reachable", "%s", view_estimate(MEASURE_LIVE, &paths->total.held).text);
    if (paths->total.lost.samples > 0)
        view_field("Lost", "at least %s; a stray word can make a lost block look held",
                   view_estimate(MEASURE_LIVE, &paths->total.lost).text);
    else if (paths->freed_heap_count > 0)
        view_field("Lost", "none found");
    if (paths->heap_count > paths->freed_heap_count)
        view_field("Garbage", "%s, newly found unreachable",
                   view_estimate(MEASURE_LIVE, &paths->total.garbage).text);
}

static void print_text(const struct why *why)
{
    print_summary(&why->paths);
    for (size_t i = 0; i < MIN(why->paths.site_count, why->site_limit); i++)
        print_site(why, &why->paths.sites[i]);
    if (why->paths.site_count > why->site_limit) {
        putchar('\n');
        view_dim_line("and %zu more; --limit 0 shows all", why->paths.site_count - why->site_limit);
    }
}

static void set_unreachable(json_t *object, const struct reach *reach)
{
    json_object_set_new(object, "unreachable_bytes",
                        json_rounded(reach->lost.bytes + reach->garbage.bytes));
    json_object_set_new(object, "lost_bytes", json_rounded(reach->lost.bytes));
}

static json_t *site_json(const struct why *why, const struct site_paths *site)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < MIN(site->holding_count, why->path_limit); i++) {
        json_t *path = json_pack("{so}", "path", json_text(site->holdings[i].path));
        view_json_weight(path, MEASURE_LIVE, &site->holdings[i].weight);
        json_array_append_new(paths, path);
    }
    json_t *row = groups_json(&why->groups, site->group);
    view_json_weight(row, MEASURE_LIVE, &site->reach.held);
    set_unreachable(row, &site->reach);
    json_object_set_new(row, "paths", paths);
    return row;
}

static const char *heap_name(const struct snapshot_refusal *refusal)
{
    return allocator_traits(allocator_of_snapshot(refusal->heap))->name;
}

static void print_json(const struct why *why)
{
    const struct root_paths *paths = &why->paths;
    json_t *sites = json_array(), *refusals = json_array();
    for (size_t i = 0; i < MIN(paths->site_count, why->site_limit); i++)
        json_array_append_new(sites, site_json(why, &paths->sites[i]));
    for (size_t i = 0; i < paths->refusal_count; i++) {
        const struct snapshot_refusal *refusal = &paths->refusals[i];
        json_array_append_new(refusals,
                              json_pack("{sI ss so}", "pid", (json_int_t)refusal->pid, "heap",
                                        heap_name(refusal), "reason", json_text(refusal->reason)));
    }
    json_t *all = json_pack("{so}", "total_bytes", json_rounded(paths->total.held.bytes));
    set_unreachable(all, &paths->total);
    json_object_update_new(all, json_pack("{sI so so}", "heaps", (json_int_t)paths->heap_count,
                                          "refusals", refusals, "sites", sites));
    json_print(all);
}

static const char *explain_no_snapshot(const struct analysis *analysis)
{
    const struct fact *fact = analysis_fact(analysis, FACT_ALLOCATOR);
    if (fact ? allocator_named(fact->text) == ALLOCATOR_OCAML : !analysis->file.info.extended)
        return "memgc cannot take a snapshot of OCaml's heap";
    if (analysis->summary.growing_files > 0)
        return "The program is being recorded, so --refresh can ask for them";
    if (analysis->summary.endings.counts[ENDING_SIGNAL] > 0)
        return "A signal ended the program before any snapshot; ask for one with --refresh while "
               "it is being recorded";
    if (analysis->summary.endings.had_paths)
        return "The recording ended before the program called exit(); ask for a snapshot with "
               "--refresh while it is being recorded";
    return "Ask for them with --refresh while the program is being recorded, or at its exit with "
           "'memgc record --paths'";
}

static void explain_gaps(const struct root_paths *paths)
{
    for (size_t i = 0; i < paths->refusal_count; i++)
        cli_warning("the %s heap of process %" PRIu64 " gave no snapshot: %s",
                    heap_name(&paths->refusals[i]), paths->refusals[i].pid,
                    paths->refusals[i].reason);
    if (paths->heap_count == 0 && paths->refusal_count == 0)
        cli_warning("there are no root paths. %s. 'memgc report --by live --tree callers' shows "
                    "who allocated what is live",
                    explain_no_snapshot(paths->groups->analysis));
}

/* A gate must not pass for want of evidence. Returns the exit status. */
static int hold_to_max_lost(const struct why *why, enum trace_outcome outcome)
{
    const struct root_paths *paths = &why->paths;
    enum loss_verdict verdict = root_paths_judge_loss(paths, (double)why->max_lost_bytes);
    if (verdict == LOSS_EXCEEDS) {
        cli_error("%s is lost, which is more than %s",
                  view_estimate(MEASURE_LIVE, &paths->total.lost).text,
                  human_bytes((double)why->max_lost_bytes).text);
        return EXIT_OVER_THRESHOLD;
    }
    /* explain_gaps() has given the reason, unless only some of the heaps lack a snapshot. */
    const struct endings *endings = &why->groups.analysis->summary.endings;
    if (verdict == LOSS_UNKNOWN && (paths->heap_count == 0 || paths->refusal_count > 0 ||
                                    !endings_would_gain_by_paths(endings)))
        cli_error("cannot tell how much is lost, since a heap has no snapshot");
    else if (verdict == LOSS_UNKNOWN)
        cli_error("cannot tell how much is lost, since a malloc heap has no snapshot; 'memgc "
                  "record --paths' takes one of each process that exits");
    else if (endings_missing_processes(endings) > 0)
        cli_error("cannot tell how much is lost, since a process of the run has no trace; "
                  "--process picks those that have");
    else if (why->groups.analysis->summary.drops.samples > 0)
        cli_error("cannot tell how much is lost, since samples were dropped");
    else
        return view_exit_status(outcome);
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

/* Some processes of a run may have ended. That is worth a warning only if all have. */
static void refresh(const struct cli_args *args, bool through_file)
{
    struct trace_list list = {0};
    trace_list_add(&list, args->operands, args->operand_count, &trace_no_listener);
    bool has_asked = false;
    for (size_t i = 0; i < list.count; i++) {
        if (trace_is_being_recorded(list.paths[i])) {
            ask_for_snapshot(list.paths[i], through_file);
            has_asked = true;
        }
    }
    if (!has_asked)
        ask_for_snapshot(list.paths[0], through_file);
    trace_list_free(&list);
}

static void parse_max_lost(struct why *why, const char *text)
{
    if (!parse_size(text, &why->max_lost_bytes))
        cli_usage_error("--max-lost takes a size such as 0, 512 or 10M, not '%s'", text);
    why->has_max_lost = true;
}

static void parse_options(struct why *why, struct cli_args *args)
{
    for (int key; (key = cli_next_option(args));) {
        if (key == 'n')
            why->site_limit = view_limit(args);
        else if (key == OPTION_PATHS)
            why->path_limit = view_limit(args);
        else if (key == OPTION_GROUP)
            why->groups.grouping = (enum grouping)args->choice;
        else if (key == OPTION_REFRESH)
            why->refresh = true;
        else if (key == OPTION_THROUGH_FILE)
            why->through_file = true;
        else if (key == OPTION_MAX_LOST)
            parse_max_lost(why, args->value);
        else if (key == OPTION_JSON)
            why->json = true;
        else
            filter_parse_option(why->filter, args);
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    if (why->through_file && !why->refresh)
        cli_usage_error("--through-file says how to take a new snapshot, so it needs --refresh");
    if (why->filter->lifetime_option)
        cli_usage_error("--%s needs the whole life of a block, so it does not apply here",
                        why->filter->lifetime_option);
    filter_default_site(why->filter, SITE_OWN);
    if (why->site_limit == 0)
        why->site_limit = why->json ? SIZE_MAX : DEFAULT_SITES;
    if (why->path_limit == 0)
        why->path_limit = why->json ? SIZE_MAX : DEFAULT_PATHS;
}

static int run(struct cli_args *args)
{
    struct why why = {.filter = filter_create()};
    parse_options(&why, args);
    if (why.refresh)
        refresh(args, why.through_file);

    struct analysis *analysis = analysis_create(why.filter, ANALYSIS_SITES);
    why.groups.analysis = analysis;
    root_paths_observe(&why.paths, analysis, &why.groups);
    enum trace_outcome outcome = view_read(analysis, args->operands, args->operand_count);
    root_paths_rank(&why.paths);
    if (outcome != TRACE_UNREADABLE && why.json)
        print_json(&why);
    else if (why.paths.heap_count > 0)
        print_text(&why);
    int status = view_exit_status(outcome);
    if (outcome != TRACE_UNREADABLE)
        explain_gaps(&why.paths);
    if (outcome != TRACE_UNREADABLE && why.has_max_lost)
        status = hold_to_max_lost(&why, outcome);
    else if (why.paths.heap_count == 0 && why.paths.refusal_count > 0)
        status = EXIT_FAILURE;

    root_paths_free(&why.paths);
    groups_free(&why.groups);
    analysis_destroy(analysis);
    filter_destroy(why.filter);
    return status;
}

const struct command why_command = {
    .name = "why",
    .summary = "show what keeps live blocks alive, and what is lost",
    .usage = "[OPTION]... FILE...",
    .description =
        "Shows the last snapshot of each heap of malloc, libgc or libmemgc: for the sites that "
        "hold "
        "the most, the paths by which their sampled blocks are reached, and how much no root "
        "reaches. Equal paths are merged.",
    .examples = "# While 'memgc record -o app.ctf' is still running\n"
                "memgc why --refresh app.ctf\n"
                "# In a CI job, after 'memgc record --paths -o test.ctf -- ./test'\n"
                "memgc why --max-lost 1M test.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
