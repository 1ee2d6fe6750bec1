/* memgc diff: what grew and what shrank between two runs. */
#include "tools/analysis/holder_changes.h"
#include "tools/commands/view/run_snapshot.h"
#include "tools/support/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { DEFAULT_LIMIT = 20 };
enum { OPTION_BY = OPTION_LONG, OPTION_GROUP, OPTION_THRESHOLD, OPTION_JSON };

static const struct cli_option options[] = {
    {"by", OPTION_BY, MEASURE_OR_HELD_CHOICES,
     "what to compare; held is by the holders in two snapshots (default: allocated)"},
    /* Threads, the last grouping, have nothing to match them by. */
    {"group", OPTION_GROUP, "line|function|file|type|label",
     "what each line stands for (default: function, since lines move)"},
    {"limit", 'n', "N", "show so many lines; 0 shows all (default: 20, and all in JSON)"},
    {"threshold", OPTION_THRESHOLD, "AMOUNT",
     "exit with 3 if the total grew by more than this, such as 5% or 10M, and by more than noise"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct diff {
    struct filter *filter;
    enum measure measure;
    bool by_holder; /* the measure is then MEASURE_LIVE */
    size_t limit;
    bool json;
    const char *threshold_text; /* NULL if there is none */
    double threshold;           /* 0 unless it was given as an amount */
    double threshold_share;     /* likewise */

    struct analysis *analysis;
    struct groups groups;
    struct holders holders; /* in the place of the groups */
    struct comparison comparison;
};

static bool is_over_threshold(const struct diff *diff)
{
    return diff->threshold_text &&
           change_exceeds(&diff->comparison.total, diff->threshold, diff->threshold_share);
}

/* Returns the width of what it printed. */
static int print_change(const struct diff *diff, const struct change *change)
{
    double growth = change->growth;
    char amount[sizeof(struct human) + 1];
    char share[sizeof(struct human)] = "new";
    snprintf(amount, sizeof amount, "%c%s", growth < 0 ? '-' : '+',
             view_amount(diff->measure, fabs(growth)).text);
    if (change->old.bytes > 0 || growth == 0)
        snprintf(share, sizeof share, "%+.0f%%", 100 * growth / fmax(change->old.bytes, 1));

    bool real = change->significant;
    int used = printf("%10s %10s ", view_amount(diff->measure, change->old.bytes).text,
                      view_amount(diff->measure, change->new.bytes).text);
    fputs(text_style(!real ? STYLE_DIM : growth > 0 ? STYLE_RED : STYLE_GREEN), stdout);
    used +=
        printf("%10s %6s %9s %-7s", amount, share, view_amount(diff->measure, change->noise).text,
               growth == 0  ? "same"
               : !real      ? "noise"
               : growth > 0 ? "grew"
                            : "shrank");
    fputs(text_style(STYLE_PLAIN), stdout);
    return used + printf(" ");
}

static void print_row(const struct diff *diff, const struct change *change)
{
    int used = print_change(diff, change);
    if (diff->by_holder) {
        char *path = holders_path(&diff->holders, change->group);
        view_end_line(used, path, NULL);
        free(path);
    } else {
        groups_print(&diff->groups, change->group, used);
    }
}

static void print_text(const struct diff *diff)
{
    const struct comparison *result = &diff->comparison;
    printf("%s%s, by %s%s\n", text_style(STYLE_BOLD),
           diff->by_holder ? "Bytes in the heap" : view_measure_name(diff->measure),
           diff->by_holder ? "holder" : groups_noun(&diff->groups), text_style(STYLE_PLAIN));
    view_dim_line("%10s %10s %10s %6s %9s", "old", "new", "change", "", "error");
    view_end_line(print_change(diff, &result->total), "in all", NULL);
    if (result->count > 0)
        putchar('\n');
    for (size_t i = 0; i < MIN(result->count, diff->limit); i++)
        print_row(diff, &result->changes[i]);
    if (result->count > diff->limit)
        view_dim_line("and %zu more; --limit 0 shows all", result->count - diff->limit);
}

static json_t *add_change(json_t *object, enum measure measure, const struct change *change)
{
    bool cpu = measure == MEASURE_CPU;
    json_object_set_new(object, cpu ? "old_ns" : "old_bytes", json_rounded(change->old.bytes));
    json_object_set_new(object, cpu ? "new_ns" : "new_bytes", json_rounded(change->new.bytes));
    json_object_set_new(object, cpu ? "change_ns" : "change_bytes", json_rounded(change->growth));
    json_object_set_new(object, cpu ? "error_ns" : "error_bytes", json_rounded(change->noise));
    json_object_set_new(object, "significant", json_boolean(change->significant));
    return object;
}

static json_t *name_json(const struct diff *diff, group_id id)
{
    if (!diff->by_holder)
        return groups_json(&diff->groups, id);
    char *path = holders_path(&diff->holders, id);
    json_t *row = json_pack("{so}", "path", json_text(path));
    free(path);
    return row;
}

static void print_json(const struct diff *diff, size_t incomplete_files)
{
    const struct comparison *result = &diff->comparison;
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(result->count, diff->limit); i++) {
        json_t *row = name_json(diff, result->changes[i].group);
        json_array_append_new(rows, add_change(row, diff->measure, &result->changes[i]));
    }
    json_print(json_pack("{sI so sb so}", "incomplete_files", (json_int_t)incomplete_files, "total",
                         add_change(json_object(), diff->measure, &result->total), "over_threshold",
                         is_over_threshold(diff), diff->by_holder ? "holders" : "sites", rows));
}

static void print_comparison(const struct diff *diff, size_t incomplete_files)
{
    if (diff->json)
        print_json(diff, incomplete_files);
    else
        print_text(diff);
    fflush(stdout);
}

/* Comes after the other options, since what the amount is in depends on --by. */
static void parse_threshold(struct diff *diff)
{
    const char *text = diff->threshold_text;
    bool cpu = diff->measure == MEASURE_CPU;
    uint64_t amount;
    if (parse_percent(text, &diff->threshold_share))
        return;
    /* A bare 5 could be meant either way, and a wrong guess would pass or fail jobs in silence. */
    bool has_unit = strcmp(text, "0") == 0 || text[strspn(text, "0123456789. ")] != '\0';
    if (!has_unit || !(cpu ? parse_duration : parse_size)(text, &amount))
        cli_usage_error("--threshold takes a share such as 5%% or %s, not '%s'",
                        cpu ? "a time such as 200ms" : "a size such as 10M or 512B", text);
    diff->threshold = (double)amount;
}

static void choose_measure(struct diff *diff, int choice)
{
    diff->by_holder = choice == CHOICE_HELD;
    diff->measure = diff->by_holder ? MEASURE_LIVE : (enum measure)choice;
}

static void parse_options(struct diff *diff, struct cli_args *args)
{
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_BY)
            choose_measure(diff, args->choice);
        else if (key == OPTION_GROUP)
            diff->groups.grouping = (enum grouping)args->choice;
        else if (key == 'n')
            diff->limit = view_limit(args);
        else if (key == OPTION_THRESHOLD)
            diff->threshold_text = args->value;
        else if (key == OPTION_JSON)
            diff->json = true;
        else
            filter_parse_option(diff->filter, args);
    }
    cli_expect_operands(args, diff->by_holder ? 1 : 2, 2, "trace file");
    if (diff->by_holder && diff->groups.grouping != GROUP_FUNCTION)
        cli_usage_error("with --by held each line is a holder, so --group does not apply");
    if (diff->measure == MEASURE_CPU) {
        filter_expect_cpu_options(diff->filter);
        diff->groups.hint_kind = HINT_OF_CPU;
    }
    filter_default_site(diff->filter, SITE_OWN);
    if (diff->threshold_text)
        parse_threshold(diff);
    if (diff->limit == 0)
        diff->limit = diff->json ? SIZE_MAX : DEFAULT_LIMIT;
}

static enum trace_outcome read_sides(struct diff *diff, char *const *operands)
{
    struct trace_list list = {0};
    size_t last_file[2];
    for (int i = 0; i < 2; i++) {
        trace_list_add(&list, &operands[i], 1, &view_listener);
        last_file[i] = list.count;
    }
    diff->analysis->summary.endings.empty_files = list.empty_files;
    diff->comparison = (struct comparison){
        &diff->groups, diff->measure, .old.last_file = last_file[0], .new.last_file = last_file[1]};
    comparison_observe(&diff->comparison, diff->analysis);
    /* Each side has a clock, and so a peak, of its own. */
    int old_count = (int)last_file[0], new_count = (int)list.count - old_count;
    enum trace_outcome outcome =
        analysis_read(diff->analysis, list.paths, old_count, &view_listener);
    enum trace_outcome second =
        analysis_read(diff->analysis, list.paths + old_count, new_count, &view_listener);
    outcome = second > outcome ? second : outcome;
    view_warn_of_losses(&diff->analysis->summary);
    trace_list_free(&list);
    return outcome;
}

/* Of the time before a flight recorder's window, only the blocks that outlived it are known. */
static bool is_cut_by_window(const struct diff *diff, const struct side *side)
{
    return side->has_window && diff->measure != MEASURE_LIVE && diff->measure != MEASURE_PEAK;
}

static void warn_of_side(const struct diff *diff, const struct side *side, const char *path)
{
    if (side->samples == 0)
        cli_warning("%s has no %s samples%s", path,
                    diff->measure == MEASURE_CPU ? "CPU" : "allocation",
                    diff->filter->active ? " that pass the filters" : "");
    if (is_cut_by_window(diff, side))
        cli_warning("%s holds only the last part of its run, by --max-size", path);
}

/* Why the figures cannot be held to a threshold, or NULL. A gate must not pass then, since
 * whatever is missing would count as a saving. */
static const char *find_obstacle(const struct diff *diff)
{
    const struct comparison *result = &diff->comparison;
    const struct summary *summary = &diff->analysis->summary;
    if (!comparison_has_samples(result))
        return "there are no samples to compare with the threshold; check the filters, and the "
               "options of 'memgc record'";
    if (summary->incomplete_files > summary->growing_files)
        return "cannot tell if the threshold is passed, since a trace is cut short";
    if (summary->growing_files > 0)
        return "cannot tell if the threshold is passed, since a trace is still being recorded";
    if (endings_missing_processes(&summary->endings) > 0)
        return "cannot tell if the threshold is passed, since a process has no trace; --process "
               "picks those that have";
    if (is_cut_by_window(diff, &result->old) || is_cut_by_window(diff, &result->new))
        return "cannot tell if the threshold is passed from only the last part of a run; use --by "
               "live, or record without --max-size";
    if (diff->measure == MEASURE_CPU ? summary->drops.cpu_samples : summary->drops.samples)
        return "cannot tell if the threshold is passed, since samples were dropped";
    return NULL;
}

static int judge(const struct diff *diff, const char *obstacle)
{
    if (obstacle)
        cli_error("%s", obstacle);
    if (!is_over_threshold(diff))
        return obstacle ? EXIT_FAILURE : EXIT_SUCCESS;
    cli_error("the total grew by %s, which is over the threshold of %s",
              view_amount(diff->measure, diff->comparison.total.growth).text, diff->threshold_text);
    return EXIT_OVER_THRESHOLD;
}

static int compare_samples(struct diff *diff, char *const *operands)
{
    diff->groups.analysis = diff->analysis = analysis_create(diff->filter, ANALYSIS_SITES);
    int status = view_exit_status(read_sides(diff, operands));
    if (diff->comparison.complete) {
        warn_of_side(diff, &diff->comparison.old, operands[0]);
        warn_of_side(diff, &diff->comparison.new, operands[1]);
        print_comparison(diff, diff->analysis->summary.incomplete_files);
        if (status == EXIT_SUCCESS && diff->threshold_text)
            status = judge(diff, find_obstacle(diff));
    }
    groups_free(&diff->groups);
    analysis_destroy(diff->analysis);
    return status;
}

static bool lacks_snapshot(const struct run_snapshot *side)
{
    return side->paths.refusal_count > 0 || side->paths.unsearched.samples > 0 ||
           endings_missing_processes(&side->analysis->summary.endings) > 0;
}

static const char *find_snapshot_obstacle(const struct diff *diff, const struct run_snapshot *old,
                                          const struct run_snapshot *new)
{
    if (lacks_snapshot(old) || lacks_snapshot(new))
        return "cannot tell if the threshold is passed, since a heap has no snapshot";
    const struct change most = holders_change_at_most(&old->paths.contents, &new->paths.contents);
    if (!is_over_threshold(diff) && change_exceeds(&most, diff->threshold, diff->threshold_share))
        return "cannot tell if the threshold is passed, since memory that was not searched has "
               "grown; 'memgc why' says what it is";
    return NULL;
}

/* One operand gives its first snapshot and its last. */
static int compare_snapshots(struct diff *diff, char *const *operands, int count)
{
    struct run_snapshot old = {0}, new = {0};
    run_snapshot_read(&old, diff->filter, count == 1, &operands[0], 1);
    run_snapshot_read(&new, diff->filter, 0, &operands[count - 1], 1);
    int status = view_exit_status(MAX(old.outcome, new.outcome));
    if (old.outcome == TRACE_UNREADABLE || new.outcome == TRACE_UNREADABLE) {
        status = EXIT_FAILURE;
    } else if (old.paths.heap_count == 0 || new.paths.heap_count == 0) {
        cli_error("%s has no snapshot; 'memgc why --pid PID -o FILE' and 'memgc record --paths' "
                  "take them",
                  operands[old.paths.heap_count == 0 ? 0 : count - 1]);
        status = EXIT_FAILURE;
    } else if (count == 1 && new.paths.most_snapshots == 1) {
        cli_error("%s has only one snapshot; name a second file", operands[0]);
        status = EXIT_FAILURE;
    } else {
        holders_compare(&diff->comparison, &diff->holders, &old.paths.contents, &new.paths.contents,
                        !diff->json);
        print_comparison(diff, new.analysis->summary.incomplete_files +
                                   (count - 1) * old.analysis->summary.incomplete_files);
        if (status == EXIT_SUCCESS && diff->threshold_text)
            status = judge(diff, find_snapshot_obstacle(diff, &old, &new));
    }
    holders_free(&diff->holders);
    run_snapshot_free(&old);
    run_snapshot_free(&new);
    return status;
}

static int run(struct cli_args *args)
{
    struct diff diff = {.filter = filter_create(), .groups.grouping = GROUP_FUNCTION};
    parse_options(&diff, args);
    int status = diff.by_holder ? compare_snapshots(&diff, args->operands, args->operand_count)
                                : compare_samples(&diff, args->operands);
    free(diff.comparison.changes);
    filter_destroy(diff.filter);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what grew and what shrank between two runs",
    .usage = "[OPTION]... (OLD NEW | --by held FILE)",
    .description =
        "A change that is within its 95% error is marked as noise. The runs may have "
        "different rates. Given one file, --by held compares its first snapshot with its last.",
    .examples = "memgc diff before.ctf after.ctf\n"
                "# Fail a CI job if the peak has grown by more than a tenth\n"
                "memgc diff --by peak --threshold 10% main.ctf branch.ctf\n"
                "# Which field grew between two snapshots of 'memgc why --pid PID -o FILE'?\n"
                "memgc diff --by held monday.ctf tuesday.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
