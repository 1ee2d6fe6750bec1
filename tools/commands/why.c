/* memgc why: the paths from roots by which each site's live blocks are reached. */
#include "base/clock.h"
#include "tools/analysis/root_paths.h"
#include "tools/commands/view/view.h"
#include "tools/recorder/request.h"
#include "tools/support/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { DEFAULT_SITES = 10, DEFAULT_PATHS = 3, REFRESH_SECONDS = 30 };
enum { OPTION_PATHS = OPTION_LONG, OPTION_GROUP, OPTION_REFRESH, OPTION_JSON };

static const struct cli_option options[] = {
    {"limit", 'n', "N", "show so many sites; 0 shows all (default: 10, and all in JSON)"},
    {"paths", OPTION_PATHS, "N", "and so many paths for each (default: 3, and all in JSON)"},
    {"group", OPTION_GROUP, GROUPING_CHOICES, "what to show the paths of (default: line)"},
    {"refresh", OPTION_REFRESH, NULL, "first ask a running 'memgc record' for a new snapshot"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct why {
    struct filter *filter;
    size_t site_limit;
    size_t path_limit;
    bool refresh;
    bool json;
    struct groups groups;
    struct root_paths paths;
};

static void print_site(const struct why *why, const struct ranked *site)
{
    putchar('\n');
    int used = printf("%10s %s %6s  ", human_bytes(site->weight.bytes).text,
                      view_error(&site->weight).text,
                      human_percent(site->weight.bytes / why->paths.total.bytes).text);
    groups_print(&why->groups, site->group, used);

    size_t count;
    const struct holding *holdings = root_paths_of(&why->paths, site->group, &count);
    double rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= why->path_limit) {
            rest += holdings[i].weight.bytes;
            continue;
        }
        printf("%*s%s  ", used - 2, human_bytes(holdings[i].weight.bytes).text,
               text_style(STYLE_CYAN));
        text_print(stdout, holdings[i].path);
        puts(text_style(STYLE_PLAIN));
    }
    if (count > why->path_limit)
        view_dim_line("%*s  by %zu more; --paths 0 shows all", used - 2, human_bytes(rest).text,
                      count - why->path_limit);
}

static void print_text(const struct why *why)
{
    if (why->paths.heap_count == 1)
        view_field("Snapshot", "at %s of %s",
                   human_duration(1000.0 * (double)why->paths.time_us).text,
                   human_duration(1000.0 * (double)why->paths.end_us).text);
    else
        view_field("Snapshots", "the last of each of %zu heaps", why->paths.heap_count);
    view_field("Reachable", "%s", view_estimate(MEASURE_LIVE, &why->paths.total).text);
    view_field("Garbage", "%s, newly found unreachable",
               view_estimate(MEASURE_LIVE, &why->paths.all.garbage).text);
    for (size_t i = 0; i < MIN(why->paths.site_count, why->site_limit); i++)
        print_site(why, &why->paths.sites[i]);
    if (why->paths.site_count > why->site_limit) {
        putchar('\n');
        view_dim_line("and %zu more; --limit 0 shows all", why->paths.site_count - why->site_limit);
    }
}

static void print_json(const struct why *why)
{
    json_t *sites = json_array();
    for (size_t s = 0; s < MIN(why->paths.site_count, why->site_limit); s++) {
        size_t count;
        const struct holding *holdings =
            root_paths_of(&why->paths, why->paths.sites[s].group, &count);
        json_t *paths = json_array();
        for (size_t i = 0; i < MIN(count, why->path_limit); i++) {
            json_t *path = json_pack("{so}", "path", json_text(holdings[i].path));
            view_json_weight(path, MEASURE_LIVE, &holdings[i].weight);
            json_array_append_new(paths, path);
        }
        json_t *site = groups_json(&why->groups, why->paths.sites[s].group);
        view_json_weight(site, MEASURE_LIVE, &why->paths.sites[s].weight);
        json_object_set_new(site, "paths", paths);
        json_array_append_new(sites, site);
    }
    json_print(json_pack("{so so sI so}", "total_bytes", json_rounded(why->paths.total.bytes),
                         "unreachable_bytes", json_rounded(why->paths.all.garbage.bytes), "heaps",
                         (json_int_t)why->paths.heap_count, "sites", sites));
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

static void ask_for_snapshot(const char *path)
{
    int error = record_request_snapshot(path, process_of(path), REFRESH_SECONDS * NS_PER_SECOND);
    if (error == -ESRCH)
        cli_warning("%s is not being recorded; showing what it already holds", path);
    else if (error == -ETIMEDOUT)
        cli_warning("%s: the program gave no snapshot in %d s; it may be idle, or have no libmemgc "
                    "heap",
                    path, REFRESH_SECONDS);
    else if (error)
        cli_warning("cannot ask for a snapshot of %s: %s", path, strerror(-error));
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
        else if (key == OPTION_JSON)
            why->json = true;
        else
            filter_parse_option(why->filter, args);
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    if (why->filter->lifetime_option)
        cli_usage_error("--%s needs the whole life of a block, so it does not apply here",
                        why->filter->lifetime_option);
    filter_default_site(why->filter, why->json ? SITE_INNERMOST : SITE_OWN);
    if (why->site_limit == 0)
        why->site_limit = why->json ? SIZE_MAX : DEFAULT_SITES;
    if (why->path_limit == 0)
        why->path_limit = why->json ? SIZE_MAX : DEFAULT_PATHS;
}

static int run(struct cli_args *args)
{
    struct why why = {.filter = filter_create()};
    parse_options(&why, args);
    struct trace_list asked = {0};
    if (why.refresh)
        trace_list_add(&asked, args->operands, args->operand_count, &trace_no_listener);
    for (size_t i = 0; i < asked.count; i++)
        ask_for_snapshot(asked.paths[i]);
    trace_list_free(&asked);

    struct analysis *analysis = analysis_create(why.filter, ANALYSIS_SITES);
    why.groups.analysis = analysis;
    root_paths_observe(&why.paths, analysis, &why.groups);
    enum trace_outcome outcome = view_read(analysis, args->operands, args->operand_count);
    root_paths_rank(&why.paths);
    if (outcome != TRACE_UNREADABLE && why.json)
        print_json(&why);
    else if (why.paths.heap_count > 0)
        print_text(&why);
    if (outcome != TRACE_UNREADABLE && why.paths.heap_count == 0)
        cli_warning(
            "there are no root paths. Only a libmemgc heap gives them: with --refresh, after "
            "memgc_record_snapshot(), or at exit if its other threads are at safepoints. "
            "'memgc report --by live --tree callers' shows who allocated what is live");

    root_paths_free(&why.paths);
    groups_free(&why.groups);
    analysis_destroy(analysis);
    filter_destroy(why.filter);
    return view_exit_status(outcome);
}

const struct command why_command = {
    .name = "why",
    .summary = "show what keeps live blocks alive, as paths from roots",
    .usage = "[OPTION]... FILE...",
    .description =
        "Shows the last snapshot of each libmemgc heap: for the sites that hold the most, "
        "the paths by which their sampled blocks are reached. Equal paths are merged.",
    .examples = "memgc why app.ctf\n"
                "# While 'memgc record -o app.ctf' is still running\n"
                "memgc why --refresh app.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
