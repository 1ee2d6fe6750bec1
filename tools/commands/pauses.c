/* memgc pauses: how long the collector stopped the program, and whose blocks it was moving. */
#include "tools/analysis/pause_stats.h"
#include "tools/commands/view/view.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/param.h>

enum { DEFAULT_LIMIT = 5, MAX_LIMIT = 1000 };
enum { OPTION_JSON = OPTION_LONG };

static const struct cli_option options[] = {
    {"limit", 'n', "N", "list so many pauses of each kind, and twice as many sites (default: 5)"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

static const struct {
    const char *key;
    double share;
} percentiles[] = {{"p50_ns", 0.5}, {"p90_ns", 0.9}, {"p99_ns", 0.99}};

static void print_kinds(const struct pause_stats *pauses)
{
    view_heading("Pauses by kind");
    view_dim_line("%-5s %9s %9s %6s %9s %9s %9s %9s", "kind", "count", "total", "share", "median",
                  "p90", "p99", "longest");
    for (int k = 0; k < PAUSE_KINDS; k++) {
        const struct pause_kind *kind = &pauses->kinds[k];
        if (kind->longest_count == 0)
            continue;
        printf("%-5s %9.0f %9s %6s", view_pause_kind(k), kind->durations_ns.weight,
               human_duration(kind->total_ns).text,
               human_percent(pause_stats_share_of_run(pauses, kind->total_ns)).text);
        for (size_t i = 0; i < LENGTH_OF(percentiles); i++)
            printf(" %9s",
                   human_duration(histogram_percentile(&kind->durations_ns, percentiles[i].share))
                       .text);
        printf(" %9s\n", human_duration((double)kind->longest[0].pause.duration_ns).text);
    }
}

static void print_longest(const struct pause_stats *pauses, int k)
{
    const struct pause_kind *kind = &pauses->kinds[k];
    view_heading("The longest %s pauses", view_pause_kind(k));
    view_dim_line("%9s %11s %10s  %s", "pause", "at", "promoted",
                  "cause, and the sites of the promoted blocks");
    for (size_t i = 0; i < kind->longest_count; i++) {
        const struct long_pause *longest = &kind->longest[i];
        int used =
            printf("%9s %11s %10s  ", human_duration((double)longest->pause.duration_ns).text,
                   human_duration((double)longest->pause.start_ns).text,
                   human_bytes(longest->promoted_bytes).text);
        view_end_line(used, longest->pause.cause, longest->thread->name);
        for (size_t s = 0; s < longest->site_count; s++) {
            const struct ranked *site = &longest->sites[s];
            double share = site->weight.bytes / longest->sampled_bytes;
            groups_print(pauses->groups, site->group,
                         printf("%*s  %6s  ", used, "", human_percent(share).text));
        }
    }
}

static void print_promoters(const struct pause_stats *pauses)
{
    size_t count;
    struct ranked *list = groups_rank(pauses->groups, MEASURE_PROMOTED, &count);
    double total = pauses->analysis->summary.weights[MEASURE_PROMOTED].bytes;
    if (count > 0) {
        view_heading("Promoted in all pauses, by site");
        view_dim_line("%10s %-*s %6s %8s  %s", "bytes", VIEW_ERROR_COLUMNS, "error", "share",
                      "survival", "site");
    }
    for (size_t i = 0; i < MIN(count, 2 * pauses->limit); i++) {
        const struct weight *weight = &list[i].weight;
        double allocated = pauses->groups->items[list[i].group].weights[MEASURE_ALLOCATED].bytes;
        int used = printf("%10s %s %6s %8s  ", human_bytes(weight->bytes).text,
                          view_error(weight).text, human_percent(weight->bytes / total).text,
                          human_percent(weight->bytes / allocated).text);
        groups_print(pauses->groups, list[i].group, used);
    }
    free(list);
}

static void print_no_pauses(const struct analysis *analysis)
{
    const struct summary *summary = &analysis->summary;
    if (!analysis->file.info.extended)
        view_field("Pauses", "none; memtrace does not record them");
    else if (summary->unseen_heap_count > 0)
        view_field("Pauses", "none were recorded, but memgc cannot see into %s",
                   summary->unseen_heaps[0]);
    else if (endings_missing_processes(&summary->endings) > 0)
        view_field("Pauses", "none were recorded, but some processes of the run have no trace");
    else
        view_field("Pauses", "none; no collector that memgc records has run");
}

static void print_text(const struct pause_stats *pauses)
{
    const struct summary *summary = &pauses->analysis->summary;
    view_field("Duration", "%s", human_duration(1000.0 * (double)summary->duration_us).text);
    if (summary->pauses == 0) {
        print_no_pauses(pauses->analysis);
    } else {
        view_field(
            "Pauses", "%" PRIu64 ", taking %s, or %s of the time", summary->pauses,
            human_duration((double)summary->paused_ns).text,
            human_percent(pause_stats_share_of_run(pauses, (double)summary->paused_ns)).text);
        print_kinds(pauses);
    }
    for (int k = 0; k < PAUSE_KINDS; k++)
        if (pauses->kinds[k].longest_count > 0)
            print_longest(pauses, k);
    print_promoters(pauses);
}

static json_t *kind_json(const struct pause_stats *pauses, const struct pause_kind *kind)
{
    json_t *json = json_pack("{so so}", "count", json_rounded(kind->durations_ns.weight),
                             "total_ns", json_rounded(kind->total_ns));
    for (size_t i = 0; i < LENGTH_OF(percentiles); i++)
        json_object_set_new(
            json, percentiles[i].key,
            json_rounded(histogram_percentile(&kind->durations_ns, percentiles[i].share)));
    json_object_set_new(json, "max_ns", json_rounded((double)kind->longest[0].pause.duration_ns));

    json_t *array = json_array();
    for (size_t i = 0; i < kind->longest_count; i++) {
        const struct long_pause *longest = &kind->longest[i];
        json_array_append_new(
            array,
            json_pack("{so so so so sI sI so}", "start_ns",
                      json_rounded((double)longest->pause.start_ns), "duration_ns",
                      json_rounded((double)longest->pause.duration_ns), "promoted_bytes",
                      json_rounded(longest->promoted_bytes), "cause",
                      json_text(longest->pause.cause), "pid", (json_int_t)longest->thread->pid,
                      "thread", (json_int_t)longest->thread->id, "sites",
                      groups_ranked_json(pauses->groups, MEASURE_PROMOTED, longest->sites,
                                         longest->site_count)));
    }
    json_object_set_new(json, "longest", array);
    return json;
}

static void print_json(const struct pause_stats *pauses)
{
    const struct summary *summary = &pauses->analysis->summary;
    json_t *kinds = json_object();
    for (int k = 0; k < PAUSE_KINDS; k++)
        json_object_set_new(kinds, view_pause_kind(k), kind_json(pauses, &pauses->kinds[k]));
    size_t count;
    struct ranked *list = groups_rank(pauses->groups, MEASURE_PROMOTED, &count);
    json_print(json_pack(
        "{sI so so so sf so so}", "incomplete_files", (json_int_t)summary->incomplete_files,
        "duration_ns", json_rounded(1000.0 * (double)summary->duration_us), "pauses",
        json_rounded((double)summary->pauses), "paused_ns",
        json_rounded((double)summary->paused_ns), "paused_share",
        pause_stats_share_of_run(pauses, (double)summary->paused_ns), "kinds", kinds, "sites",
        groups_ranked_json(pauses->groups, MEASURE_PROMOTED, list, count)));
    free(list);
}

static int run(struct cli_args *args)
{
    size_t limit = DEFAULT_LIMIT;
    bool json = false;
    struct filter *filter = filter_create();
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_JSON)
            json = true;
        else if (key == 'n')
            limit = MIN(view_limit(args), MAX_LIMIT);
        else
            filter_parse_option(filter, args);
    }
    cli_expect_operands(args, 1, INT_MAX, "trace file");
    filter_default_site(filter, SITE_OWN);

    struct analysis *analysis = analysis_create(filter, ANALYSIS_SITES);
    struct groups groups = {.analysis = analysis};
    struct pause_stats pauses;
    pause_stats_observe(&pauses, analysis, &groups, limit);
    enum trace_outcome outcome = view_read(analysis, args->operands, args->operand_count);
    if (outcome != TRACE_UNREADABLE) {
        groups_add_up(&groups);
        (json ? print_json : print_text)(&pauses);
    }

    pause_stats_free(&pauses);
    groups_free(&groups);
    analysis_destroy(analysis);
    filter_destroy(filter);
    return view_exit_status(outcome);
}

const struct command pauses_command = {
    .name = "pauses",
    .summary = "show the collector's pauses, and which sites are to blame",
    .usage = "[OPTION]... FILE...",
    .description = "A minor collection takes time for each block that survives it, so the sites "
                   "whose blocks were promoted are the ones to blame.",
    .examples = "memgc pauses app.ctf\n"
                "memgc pauses --json app.ctf | jq .kinds.minor.p99_ns\n",
    .options = options,
    .shared_options = site_options,
    .run = run,
};
