/* memgc report: who allocates, who holds, and who spends the time. */
#include "tools/analysis/root_paths.h"
#include "tools/commands/report/sections.h"

#include <limits.h>

enum { DEFAULT_LIMIT = 20, DEFAULT_CALLERS = 8, DEFAULT_CALLEES = 64 };

enum {
    OPTION_BY = OPTION_LONG,
    OPTION_GROUP,
    OPTION_GROUP_LABEL,
    OPTION_SORT,
    OPTION_TREE,
    OPTION_DEPTH,
    OPTION_MIN_SHARE,
    OPTION_JSON,
};

static const struct cli_option options[] = {
    {"by", OPTION_BY, MEASURE_CHOICES, "what to weigh (default: allocated)"},
    {"group", OPTION_GROUP, GROUPING_CHOICES, "what each line stands for (default: line)"},
    {"group-label", OPTION_GROUP_LABEL, "KEY", "a line for each value of this label"},
    {"sort", OPTION_SORT, "bytes|objects", "the order of the lines (default: bytes)"},
    {"limit", 'n', "N", "show so many lines; 0 shows all (default: 20, and all in JSON)"},
    {"tree", OPTION_TREE, TREE_CHOICES, "a tree from the sites up, or from main down"},
    {"depth", OPTION_DEPTH, "N", "levels of the tree (default: 8 callers, 64 callees)"},
    {"min-share", OPTION_MIN_SHARE, "SHARE", "the least branch of the tree (default: 1%)"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct requested_report {
    struct filter *filter;
    enum measure measure;
    size_t limit;
    bool json;
    bool as_tree;
    struct tree_options tree;

    struct analysis *analysis;
    struct groups groups;
    struct lifetimes *lifetimes;
    struct leaks *leaks;
    struct mapped_sites mappings;
    struct rss_account rss;
    struct root_paths paths;
    struct verdict verdict;
};

static void parse_options(struct requested_report *report, struct cli_args *args)
{
    const char *tree_option = NULL;
    for (int key; (key = cli_next_option(args));) {
        switch (key) {
        case OPTION_BY:
            report->measure = (enum measure)args->choice;
            break;
        case OPTION_GROUP:
            report->groups.grouping = (enum grouping)args->choice;
            break;
        case OPTION_GROUP_LABEL:
            report->groups.grouping = GROUP_LABEL;
            report->groups.label_key = args->value;
            break;
        case OPTION_SORT:
            report->groups.order = (enum order)args->choice;
            break;
        case 'n':
            report->limit = view_limit(args);
            break;
        case OPTION_TREE:
            report->as_tree = true;
            report->tree.direction = (enum tree_direction)args->choice;
            break;
        case OPTION_DEPTH:
            report->tree.depth = cli_count(args, 1, TREE_MAX_DEPTH);
            tree_option = args->option->name;
            break;
        case OPTION_MIN_SHARE:
            report->tree.least_share = cli_share(args);
            tree_option = args->option->name;
            break;
        case OPTION_JSON:
            report->json = true;
            break;
        default:
            filter_parse_option(report->filter, args);
        }
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    if (tree_option && !report->as_tree)
        cli_usage_error("--%s needs --tree", tree_option);
    if (report->as_tree && report->limit && !report->json)
        cli_usage_error("--limit does not apply to a tree; --depth and --min-share do");
    if (report->measure == MEASURE_CPU) {
        filter_expect_cpu_options(report->filter);
        if (report->groups.order == ORDER_OBJECTS)
            cli_usage_error("--sort objects applies to blocks, not to CPU samples");
        report->groups.hint_kind = HINT_OF_CPU;
    }
    filter_default_site(report->filter, SITE_OWN);

    report->tree.measure = report->measure;
    if (report->limit == 0)
        report->limit = report->json ? SIZE_MAX : DEFAULT_LIMIT;
    if (report->tree.depth == 0)
        report->tree.depth =
            report->tree.direction == TREE_CALLERS ? DEFAULT_CALLERS : DEFAULT_CALLEES;
}

static bool has_patterns(const struct filter *filter)
{
    for (int kind = 0; kind < PATTERN_KINDS; kind++)
        if (filter->patterns[kind] && kind != PATTERN_PROCESS && kind != PATTERN_LABEL)
            return true;
    return false;
}

/* Says why there is nothing to list. */
static const char *explain_emptiness(const struct requested_report *report)
{
    const struct summary *summary = &report->analysis->summary;
    if (report->filter->mapped && summary->weights[MEASURE_ALLOCATED].samples == 0)
        return "No mapping of the program's own was sampled and passes the filters. Those of its "
               "allocator are left out, and traces by memgc 0.1 or memtrace have none.";
    if (report->filter->active && has_patterns(report->filter))
        return "No sample of this kind passes the filters. A pattern is text or a regular "
               "expression, not a glob.";
    if (report->filter->active)
        return "No sample of this kind passes the filters.";
    if (report->measure == MEASURE_CPU)
        return "There are no CPU samples. To take them, record with --cpu 100.";
    if (summary->weights[MEASURE_ALLOCATED].samples == 0 &&
        (summary->unseen_heap_count > 0 || rss_unseen_bytes(&report->rss) > 0))
        return "No allocation was sampled: the program's memory comes from an allocator that memgc "
               "cannot see.";
    if (summary->weights[MEASURE_ALLOCATED].samples == 0)
        return "No allocation was sampled.";
    if (report->measure == MEASURE_PROMOTED)
        return summary->has_minor_heap ? "No sampled block was promoted."
                                       : "Nothing was promoted: the program has no minor heap.";
    return "No sampled block was live.";
}

static void print_text(struct requested_report *report, const struct cli_args *args)
{
    if (report->analysis->row_count == 0 && report->analysis->file.info.rate == 0 &&
        report->paths.contents.is_counted) {
        puts("This is a snapshot, with no samples. 'memgc why' shows it.");
        return;
    }
    bool is_about_leaks = report->measure != MEASURE_CPU && !report->as_tree;
    if (is_about_leaks)
        verdict_print(&report->verdict, &report->groups, &report->mappings.groups, args->operands,
                      args->operand_count);
    summary_print(report->analysis, report->filter->active);
    if (report->analysis->summary.weights[report->measure].samples == 0)
        printf("\n%s\n", explain_emptiness(report));
    else if (report->as_tree)
        tree_print(&report->groups, &report->tree);
    else
        flat_print(&report->groups, report->lifetimes, &report->verdict.heap, report->measure,
                   report->limit);
    missing_names_print(report->analysis, report->measure);

    if (is_about_leaks) {
        leaks_print(report->leaks, &report->verdict.heap, &report->groups,
                    report->limit - report->limit / 2);
        if (!report->filter->heaps)
            mappings_print(&report->mappings, &report->verdict, report->limit - report->limit / 2);
        rss_print(&report->rss);
    }
}

static void print_json(struct requested_report *report)
{
    const struct weight *total = &report->analysis->summary.weights[report->measure];
    json_t *json = json_object();
    json_object_set_new(json, report->measure == MEASURE_CPU ? "total_ns" : "total_bytes",
                        json_rounded(total->bytes));
    json_object_set_new(
        json, "sites",
        flat_json(&report->groups, report->lifetimes, report->measure, report->limit));
    if (report->as_tree)
        json_object_set_new(json, "tree", tree_json(&report->groups, &report->tree));
    json_object_set_new(json, "summary", summary_json(report->analysis));
    json_object_set_new(json, "verdict", verdict_json(&report->verdict));
    leaks_json(json, report->leaks, &report->verdict.heap, report->verdict.kind, &report->groups);
    json_object_set_new(json, "mappings", mappings_json(&report->mappings, &report->verdict));
    leaks_json_add_mappings(json, &report->verdict, &report->mappings.groups);
    json_object_set_new(json, "rss", rss_json(&report->rss));
    json_print(json);
}

static void name_holders(struct requested_report *report)
{
    struct leak_findings *found = &report->verdict.heap;
    root_paths_rank(&report->paths);
    for (size_t i = 0; i < found->count; i++)
        found->items[i].holder = root_paths_main_path(&report->paths, found->items[i].group);
}

static int run(struct cli_args *args)
{
    struct requested_report report = {.filter = filter_create(), .tree.least_share = 0.01};
    parse_options(&report, args);
    report.analysis =
        analysis_create(report.filter, report.as_tree ? ANALYSIS_STACKS : ANALYSIS_BLOCKS);
    report.groups.analysis = report.analysis;
    report.lifetimes = lifetimes_observe(report.analysis, &report.groups);
    report.leaks = leaks_observe(report.analysis, &report.groups);
    root_paths_observe(&report.paths, report.analysis, &report.groups);
    mapped_sites_observe(&report.mappings, report.analysis, report.filter->mapped, &report.groups);
    if (!report.filter->mapped) /* the account is of the heap */
        rss_account_observe(&report.rss, report.analysis);

    enum trace_outcome outcome = view_read(report.analysis, args->operands, args->operand_count);
    rss_account_finish(&report.rss, NULL, 0);
    if (outcome != TRACE_UNREADABLE) {
        groups_add_up(&report.groups);
        groups_check_label_key(&report.groups);
        report.verdict = verdict_reach(report.analysis, report.leaks,
                                       report.mappings.follower ? report.mappings.leaks : NULL,
                                       report.filter->mapped ? NULL : &report.rss);
        name_holders(&report);
        if (report.json)
            print_json(&report);
        else
            print_text(&report, args);
        verdict_free(&report.verdict);
    }

    mapped_sites_free(&report.mappings);
    root_paths_free(&report.paths);
    leaks_destroy(report.leaks);
    lifetimes_destroy(report.lifetimes);
    groups_free(&report.groups);
    analysis_destroy(report.analysis);
    filter_destroy(report.filter);
    return view_exit_status(outcome);
}

const struct command report_command = {
    .name = "report",
    .summary = "show what allocates, what stays live, and what may be leaking",
    .usage = "[OPTION]... FILE...",
    .description = "Reads traces by memgc or memtrace, plain or compressed; '-' is standard input. "
                   "Several add up. Errors are those of a 95% interval. A line's lifetime is the "
                   "median by bytes, and 'short' is the share that died in the minor heap or, if "
                   "born elsewhere, within a millisecond.",
    .examples = "memgc report app.ctf\n"
                "# What is still held at the end, and who asked for it\n"
                "memgc report --by live --tree callers app.ctf\n"
                "# Every process of a run, with a library charged to its callers\n"
                "memgc report --library vendor/ app.ctf\n"
                "# What was allocated after start-up and lived long, by type\n"
                "memgc report --from 5s --min-lifetime 1s --group type app.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
