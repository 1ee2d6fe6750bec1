/* memgc diff: what grew and what shrank between two traces. */
#include "tools/commands/view/group_names.h"
#include "tools/commands/view/view.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "tools/support/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { EXIT_OVER_THRESHOLD = 3, DEFAULT_LIMIT = 20 };
enum { OPTION_BY = OPTION_LONG, OPTION_GROUP, OPTION_ALL_PROCESSES, OPTION_THRESHOLD, OPTION_JSON };

static const struct cli_option options[] = {
    {"by", OPTION_BY, MEASURE_CHOICES, "what to compare (default: allocated)"},
    /* Threads, the last grouping, have nothing to match them by. */
    {"group", OPTION_GROUP, "line|function|file|type|label",
     "what each line stands for (default: function, since lines move)"},
    {"limit", 'n', "N", "show so many lines; 0 shows all (default: 20, and all in JSON)"},
    {"all-processes", OPTION_ALL_PROCESSES, NULL,
     "add the traces OLD.PID and NEW.PID to their sides"},
    {"threshold", OPTION_THRESHOLD, "AMOUNT",
     "exit with 3 if the total grew by more than this, such as 5% or 10M, and by more than noise"},
    {"json", OPTION_JSON, NULL, "print JSON"},
    {0},
};

struct change {
    group_id group;
    struct weight old;
    struct weight new;
    double noise; /* half the width of the 95% interval of the growth, had nothing changed */
};

struct side {
    const char *path;
    size_t last_file; /* counting from 1, over both sides */
    double samples;   /* of allocations or of CPU time, that pass the filters */
    double rate;
    double sample_bytes;
    bool has_window;
};

/* One analysis reads both traces, so that their groups are the same. What it has after the first is
 * kept as the old side, and the new side is what the second adds. */
struct diff {
    struct filter *filter;
    enum measure measure;
    size_t limit;
    bool json;
    bool all_processes;
    const char *threshold_text; /* NULL if there is none */
    double threshold;
    bool threshold_is_share;

    struct analysis *analysis;
    struct groups groups;
    struct side old, new;
    struct change total;
    struct change *changes;
    size_t count;
    size_t capacity;
};

static double growth_of(const struct change *change)
{
    return round(change->new.bytes - change->old.bytes);
}

/* Both sides' samples go into one estimate of the bytes. A side's own would call a count of none
 * exact. */
static double noise_of(const struct diff *diff, const struct change *change)
{
    const struct side *old = &diff->old, *new = &diff->new;
    if (diff->measure == MEASURE_CPU || old->rate == 0 || new->rate == 0)
        return WEIGHT_Z * sqrt(fmax(change->old.variance + change->new.variance, 0));
    double bytes = (change->old.bytes / old->sample_bytes + change->new.bytes / new->sample_bytes) /
                   (1 / old->sample_bytes + 1 / new->sample_bytes);
    double spread = (1 - old->rate) * old->sample_bytes + (1 - new->rate) * new->sample_bytes;
    return WEIGHT_Z * sqrt(fmax(bytes * spread, 0));
}

static bool is_significant(const struct change *change)
{
    return fabs(growth_of(change)) > change->noise;
}

static void take_side(struct change *change, const struct weight *so_far, bool is_old)
{
    *(is_old ? &change->old : &change->new) = *so_far;
    if (!is_old)
        weight_subtract(&change->new, &change->old);
}

static void file_ended(void *context)
{
    struct diff *diff = context;
    const struct analysis *analysis = diff->analysis;
    bool is_old = analysis->summary.files <= diff->old.last_file;
    struct side *side = is_old ? &diff->old : &diff->new;
    side->has_window |= analysis->file.window_us > 0;
    if (side->rate == 0 || analysis->file.info.rate < side->rate) {
        side->rate = analysis->file.info.rate;
        side->sample_bytes = analysis->file.info.word_bits / 8.0 / side->rate;
    }
    if (analysis->summary.files != side->last_file)
        return;

    enum measure sampled = diff->measure == MEASURE_CPU ? MEASURE_CPU : MEASURE_ALLOCATED;
    side->samples = analysis->summary.weights[sampled].samples - (is_old ? 0 : diff->old.samples);
    groups_add_up(&diff->groups);
    diff->count = diff->groups.count;
    diff->changes = must_grow(diff->changes, &diff->capacity, diff->count, sizeof *diff->changes);
    for (group_id id = 0; id < diff->count; id++) {
        diff->changes[id].group = id;
        take_side(&diff->changes[id], &diff->groups.items[id].weights[diff->measure], is_old);
    }
    take_side(&diff->total, &diff->analysis->summary.weights[diff->measure], is_old);
}

/* Real changes come before noise, and large ones before small. */
static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    if (is_significant(a) != is_significant(b))
        return is_significant(a) ? -1 : 1;
    if (fabs(growth_of(a)) != fabs(growth_of(b)))
        return fabs(growth_of(a)) > fabs(growth_of(b)) ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

static void rank_changes(struct diff *diff)
{
    size_t kept = 0;
    diff->total.noise = noise_of(diff, &diff->total);
    for (size_t i = 0; i < diff->count; i++) {
        diff->changes[i].noise = noise_of(diff, &diff->changes[i]);
        if (growth_of(&diff->changes[i]) != 0)
            diff->changes[kept++] = diff->changes[i];
    }
    diff->count = kept;
    qsort(diff->changes, diff->count, sizeof *diff->changes, compare_changes);
}

static bool is_over_threshold(const struct diff *diff)
{
    double allowed = diff->threshold * (diff->threshold_is_share ? diff->total.old.bytes : 1);
    return diff->threshold_text && is_significant(&diff->total) &&
           growth_of(&diff->total) > allowed;
}

/* Returns the width of what it printed. */
static int print_change(const struct diff *diff, const struct change *change)
{
    double growth = growth_of(change);
    char amount[sizeof(struct human) + 1];
    char share[sizeof(struct human)] = "new";
    snprintf(amount, sizeof amount, "%c%s", growth < 0 ? '-' : '+',
             view_amount(diff->measure, fabs(growth)).text);
    if (change->old.bytes > 0 || growth == 0)
        snprintf(share, sizeof share, "%+.0f%%", 100 * growth / fmax(change->old.bytes, 1));

    bool real = is_significant(change);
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

static void print_text(const struct diff *diff)
{
    printf("%s%s, by %s%s\n", text_style(STYLE_BOLD), view_measure_name(diff->measure),
           groups_noun(&diff->groups), text_style(STYLE_PLAIN));
    view_dim_line("%10s %10s %10s %6s %9s", "old", "new", "change", "", "error");
    view_end_line(print_change(diff, &diff->total), "in all", NULL);
    if (diff->count > 0)
        putchar('\n');
    for (size_t i = 0; i < MIN(diff->count, diff->limit); i++)
        groups_print(&diff->groups, diff->changes[i].group, print_change(diff, &diff->changes[i]));
    if (diff->count > diff->limit)
        view_dim_line("and %zu more; --limit 0 shows all", diff->count - diff->limit);
}

static json_t *add_change(json_t *object, enum measure measure, const struct change *change)
{
    bool cpu = measure == MEASURE_CPU;
    json_object_set_new(object, cpu ? "old_ns" : "old_bytes", json_rounded(change->old.bytes));
    json_object_set_new(object, cpu ? "new_ns" : "new_bytes", json_rounded(change->new.bytes));
    json_object_set_new(object, cpu ? "change_ns" : "change_bytes",
                        json_rounded(growth_of(change)));
    json_object_set_new(object, cpu ? "error_ns" : "error_bytes", json_rounded(change->noise));
    json_object_set_new(object, "significant", json_boolean(is_significant(change)));
    return object;
}

static void print_json(const struct diff *diff)
{
    json_t *sites = json_array();
    for (size_t i = 0; i < MIN(diff->count, diff->limit); i++) {
        json_t *site = groups_json(&diff->groups, diff->changes[i].group);
        json_array_append_new(sites, add_change(site, diff->measure, &diff->changes[i]));
    }
    json_print(json_pack("{sI so sb so}", "incomplete_files",
                         (json_int_t)diff->analysis->summary.incomplete_files, "total",
                         add_change(json_object(), diff->measure, &diff->total), "over_threshold",
                         is_over_threshold(diff), "sites", sites));
}

/* Comes after the other options, since what the amount is in depends on --by. */
static void parse_threshold(struct diff *diff)
{
    const char *text = diff->threshold_text;
    bool cpu = diff->measure == MEASURE_CPU;
    uint64_t amount;
    diff->threshold_is_share = parse_percent(text, &diff->threshold);
    if (diff->threshold_is_share)
        return;
    /* A bare 5 could be meant either way, and a wrong guess would pass or fail jobs in silence. */
    bool has_unit = strcmp(text, "0") == 0 || text[strspn(text, "0123456789. ")] != '\0';
    if (!has_unit || !(cpu ? parse_duration : parse_size)(text, &amount))
        cli_usage_error("--threshold takes a share such as 5%% or %s, not '%s'",
                        cpu ? "a time such as 200ms" : "a size such as 10M or 512B", text);
    diff->threshold = (double)amount;
}

static void parse_options(struct diff *diff, struct cli_args *args)
{
    for (int key; (key = cli_next_option(args));) {
        if (key == OPTION_BY)
            diff->measure = (enum measure)args->choice;
        else if (key == OPTION_GROUP)
            diff->groups.grouping = (enum grouping)args->choice;
        else if (key == 'n')
            diff->limit = view_limit(args);
        else if (key == OPTION_ALL_PROCESSES)
            diff->all_processes = true;
        else if (key == OPTION_THRESHOLD)
            diff->threshold_text = args->value;
        else if (key == OPTION_JSON)
            diff->json = true;
        else
            filter_parse_option(diff->filter, args);
    }
    cli_expect_operands(args, 2, 2, "trace file");
    if (diff->measure == MEASURE_CPU)
        filter_expect_cpu_options(diff->filter);
    if (diff->threshold_text)
        parse_threshold(diff);
    if (diff->limit == 0)
        diff->limit = diff->json ? SIZE_MAX : DEFAULT_LIMIT;
}

static enum trace_outcome read_sides(struct diff *diff, char *const *operands)
{
    struct side *sides[] = {&diff->old, &diff->new};
    struct siblings siblings[2] = {0};
    char **paths = NULL;
    size_t count = 0, capacity = 0;
    for (int i = 0; i < 2; i++) {
        if (diff->all_processes)
            siblings[i] = path_find_siblings(operands[i]);
        paths = must_grow(paths, &capacity, count + 1 + siblings[i].count, sizeof *paths);
        paths[count++] = operands[i];
        for (size_t k = 0; k < siblings[i].count; k++)
            paths[count++] = siblings[i].paths[k];
        *sides[i] = (struct side){.path = operands[i], .last_file = count};
    }
    enum trace_outcome outcome = analysis_read(diff->analysis, paths, (int)count);
    siblings_free(&siblings[0]);
    siblings_free(&siblings[1]);
    free(paths);
    return outcome;
}

static void warn_of_side(const struct diff *diff, const struct side *side)
{
    if (side->samples == 0)
        cli_warning("%s has no %s samples%s", side->path,
                    diff->measure == MEASURE_CPU ? "CPU" : "allocation",
                    filter_is_active(diff->filter) ? " that pass the filters" : "");
    if (side->has_window && diff->measure != MEASURE_LIVE && diff->measure != MEASURE_PEAK)
        cli_warning("%s holds only the last part of its run, by --max-size", side->path);
}

/* A gate that has measured nothing must not pass. */
static int judge(const struct diff *diff)
{
    bool old_is_empty = diff->old.samples == 0, new_is_empty = diff->new.samples == 0;
    if (diff->measure == MEASURE_CPU ? old_is_empty || new_is_empty
                                     : old_is_empty && new_is_empty) {
        cli_error("there is nothing to hold to the threshold; check the filters, the options of "
                  "'memgc record', and whether --all-processes is needed");
        return EXIT_FAILURE;
    }
    if (!is_over_threshold(diff))
        return EXIT_SUCCESS;
    cli_error("the total grew by %s, which is over the threshold of %s",
              view_amount(diff->measure, growth_of(&diff->total)).text, diff->threshold_text);
    return EXIT_OVER_THRESHOLD;
}

static int run(struct cli_args *args)
{
    static const struct observer observer = {.file_ended = file_ended};
    struct diff diff = {.filter = filter_create(), .groups.grouping = GROUP_FUNCTION};
    parse_options(&diff, args);
    diff.groups.analysis = diff.analysis = analysis_create(diff.filter, ANALYSIS_SITES);
    analysis_observe(diff.analysis, &observer, &diff);

    int status = view_exit_status(read_sides(&diff, args->operands));
    if (diff.analysis->summary.files == diff.new.last_file) {
        warn_of_side(&diff, &diff.old);
        warn_of_side(&diff, &diff.new);
        rank_changes(&diff);
        (diff.json ? print_json : print_text)(&diff);
        fflush(stdout);
        if (status == EXIT_SUCCESS && diff.threshold_text)
            status = judge(&diff);
    }

    free(diff.changes);
    groups_free(&diff.groups);
    analysis_destroy(diff.analysis);
    filter_destroy(diff.filter);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "show what grew and what shrank between two traces",
    .usage = "[OPTION]... OLD NEW",
    .description = "A change that is within its 95% error is marked as noise. The traces may have "
                   "different rates.",
    .examples = "memgc diff before.ctf after.ctf\n"
                "# Fail a CI job if the peak has grown by more than a tenth\n"
                "memgc diff --by peak --threshold 10% main.ctf branch.ctf\n",
    .options = options,
    .shared_options = filter_options,
    .run = run,
};
