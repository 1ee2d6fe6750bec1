/* memgc why, in words: what was covered, and then the holders, types, losses and sites. */
#include "tools/support/text.h"
#include "tools/commands/why/answer.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <sys/param.h>

enum { WIDEST_COLUMNS = 100, INDENT_COLUMNS = 2, MOST_PARTS = 3, SITES_PER_HOLDER = 2 };

/* Holders with less of the heap are left out, unless the user has asked for all. */
#define LEAST_SHARE 0.005

static const char *plural(double count)
{
    return count == 1 ? "" : "s";
}

static void print_amount(const char *label, const struct weight *weight, const char *remark)
{
    view_field(label, "%s in %s block%s%s", view_estimate(MEASURE_LIVE, weight).text,
               human_count(weight->objects).text, plural(weight->objects), remark);
}

static void print_moment(const struct root_paths *paths)
{
    const struct memgc_trace_info *info = &paths->groups->analysis->file.info;
    size_t files = paths->groups->analysis->summary.files;
    size_t shown = paths->choice.number ?: paths->most_snapshots;
    char *choice = paths->most_snapshots > 1
                       ? must_format("; number %zu of %zu, and --snapshot N shows another", shown,
                                     paths->most_snapshots)
                       : must_strdup("");
    if (files == 1 && info->rate == 0)
        view_field("Snapshot", "of process %" PRIu64 "%s%s", info->pid,
                   *info->executable ? ", " : "", info->executable);
    else if (paths->heap_count == 1)
        view_field("Snapshot", "at %s of %s%s",
                   human_duration(1000.0 * (double)paths->time_us).text,
                   human_duration(1000.0 * (double)paths->end_us).text, choice);
    else
        view_field("Snapshots", "%s of each of %zu heaps%s",
                   paths->choice.number ? "one" : "the last", paths->heap_count, choice);
    free(choice);
}

static void print_coverage(const struct search_coverage *coverage)
{
    struct human searched = human_bytes(MAX(coverage->resident - coverage->unsearched, 0));
    const struct human all = human_bytes(coverage->resident);
    char *unit = strchrnul(searched.text, ' ');
    if (strcmp(unit, strchrnul(all.text, ' ')) == 0)
        *unit = '\0';
    view_field("Coverage", "searched %s of %s of resident anonymous memory", searched.text,
               all.text);
    double rest = coverage->unsearched;
    for (size_t i = 0; i < MIN(coverage->parts.count, MOST_PARTS); i++) {
        const struct named_total *part = &coverage->parts.items[i];
        view_field(i == 0 ? "Not searched" : "", "%s: %s", human_bytes(part->weight.bytes).text,
                   part->name);
        rest -= part->weight.bytes;
    }
    if (rest > 0)
        view_field(coverage->parts.count == 0 ? "Not searched" : "", "%s: other memory",
                   human_bytes(rest).text);
    if (coverage->shared > 0)
        view_field("Shared", "%s more in shared mappings, which were searched only for pointers",
                   human_bytes(coverage->shared).text);
    view_field("Free", "%s inside the heap, which the allocator has not given back",
               human_bytes(coverage->free).text);
}

static const char *qualify_no_loss(const struct root_paths *paths)
{
    return root_paths_judge_loss(paths, 0) == LOSS_WITHIN ? "" : " in what was searched";
}

static void print_summary(const struct root_paths *paths)
{
    const struct heap_contents *heap = &paths->contents;
    print_moment(paths);
    if (heap->coverage.processes > 0)
        print_coverage(&heap->coverage);
    else if (!heap->is_counted)
        view_field("Coverage", "only the sampled blocks, so sizes are estimates");
    const struct weight reachable = contents_reachable(heap);
    print_amount("Reachable", &reachable, "");
    if (heap->lost.samples > 0)
        view_field("Lost", "at least %s; a stray word can make a lost block look held",
                   view_estimate(MEASURE_LIVE, &heap->lost).text);
    else if (heap->lost.bytes > 0)
        print_amount("Lost", &heap->lost, ", which nothing points to");
    else if (paths->uncounted_attaches > 0 && paths->freed_heap_count > 0)
        view_field("Lost", "cannot tell: none of the samples, but older blocks have none");
    else if (heap->unreached.bytes > 0 && paths->freed_heap_count > 0)
        view_field("Lost", "cannot tell: perhaps what was not reached");
    else if (paths->freed_heap_count > 0)
        view_field("Lost", "none found%s", qualify_no_loss(paths));
    if (heap->unreached.bytes > 0)
        print_amount("Not reached", &heap->unreached, ", which may be lost or alive");
    if (paths->heap_count > paths->freed_heap_count)
        view_field("Garbage", "%s, newly found unreachable",
                   view_estimate(MEASURE_LIVE, &heap->garbage).text);
}

/* Begins a row of any table, and returns the columns that it has used. */
static int print_figures(const struct weight *weight, double all_bytes)
{
    return printf("%10s %s %6s %8s  ", human_bytes(weight->bytes).text, view_error(weight).text,
                  human_percent(weight->bytes / MAX(all_bytes, 1)).text,
                  human_count(weight->objects).text) -
           (weight->variance > 0);
}

static int print_no_figures(double bytes)
{
    return printf("%10s %*s %6s %8s  ", bytes > 0 ? human_bytes(bytes).text : "",
                  VIEW_ERROR_COLUMNS, "", "", "");
}

static void print_table_heading(const char *heading, const char *subject)
{
    view_heading("%s", heading);
    view_dim_line("%10s %*s %6s %8s  %s", "bytes", VIEW_ERROR_COLUMNS, "", "share", "blocks",
                  subject);
}

static void print_rest(size_t count, size_t limit)
{
    if (count > limit)
        view_dim_line("and %zu more; --limit 0 shows all", count - limit);
}

/* Appends to *line the steps that take nearly all of the holder's bytes, as far as they fit in
 * `columns`. Returns the holder of the last. */
static holder_id join_steps(const struct holders *holders, holder_id id, char **line,
                            size_t columns)
{
    const struct holder *items = holders->items;
    double least_bytes = HOLDER_NEARLY_ALL * items[id].retained.bytes;
    for (holder_id child; (child = items[id].first_child); id = child) {
        if (items[child].retained.bytes < least_bytes || items[child].is_shared ||
            items[child].is_guess != items[id].is_guess ||
            strlen(*line) + strlen(items[child].step) > columns)
            break;
        char *longer = must_format("%s%s", *line, items[child].step);
        free(*line);
        *line = longer;
    }
    return id;
}

static void print_sites_of(const struct why_answer *answer, const struct holder *holder, int indent)
{
    for (size_t i = 0; i < MIN(holder->site_count, SITES_PER_HOLDER); i++) {
        int used = print_no_figures(0);
        fputs(text_style(STYLE_DIM), stdout);
        used += printf("%*s%s ", indent, "", i == 0 ? "allocated by" : "      and by");
        fputs(text_style(STYLE_PLAIN), stdout);
        groups_print(&answer->run.groups, holder->sites[i].group, used);
    }
}

static size_t print_children(const struct why_answer *answer, holder_id parent, size_t limit,
                             int indent);

static void print_holder(const struct why_answer *answer, holder_id id, int indent)
{
    const struct heap_contents *heap = &answer->run.paths.contents;
    const struct holder *holder = &heap->holders.items[id];
    int used = print_figures(&holder->retained, heap->live.bytes);
    used += printf("%*s", indent, "");
    char *line = must_strdup(holder->step + strspn(holder->step, " "));
    int columns = text_columns() ?: WIDEST_COLUMNS + used - indent;
    holder_id last = join_steps(&heap->holders, id, &line, MAX(columns - used, 0));
    view_end_line(used, line, holder->is_guess ? "(a guess)" : NULL);
    free(line);
    if (print_children(answer, last, answer->path_limit, indent + INDENT_COLUMNS) == 0)
        print_sites_of(answer, &heap->holders.items[last], indent + INDENT_COLUMNS);
}

/* Returns how many it has shown. */
static size_t print_children(const struct why_answer *answer, holder_id parent, size_t limit,
                             int indent)
{
    const struct holder *items = answer->run.paths.contents.holders.items;
    double least_bytes = limit == SIZE_MAX ? 0 : LEAST_SHARE * items[ALL_HOLDERS].retained.bytes;
    size_t shown = 0, others = 0;
    double other_bytes = 0;
    for (holder_id id = items[parent].first_child; id; id = items[id].next_sibling) {
        if (shown < limit && items[id].retained.bytes >= least_bytes) {
            print_holder(answer, id, indent);
            shown++;
        } else {
            other_bytes += items[id].retained.bytes;
            others++;
        }
    }
    if (others > 0 && (parent == ALL_HOLDERS || (shown > 0 && other_bytes >= least_bytes))) {
        print_no_figures(other_bytes);
        view_dim_line("%*sby %zu more; --%s 0 shows all", indent, "", others,
                      parent == ALL_HOLDERS ? "limit" : "paths");
    }
    return shown;
}

static void print_types(const struct why_answer *answer)
{
    const struct heap_contents *heap = &answer->run.paths.contents;
    print_table_heading("Types, by the blocks' own size", "type");
    for (size_t i = 0; i < MIN(heap->types.count, answer->row_limit); i++)
        view_end_with_site(print_figures(&heap->types.items[i].weight, heap->live.bytes),
                           heap->types.items[i].name, NULL, NULL);
    print_rest(heap->types.count, answer->row_limit);
}

static void print_losses(const struct why_answer *answer)
{
    const struct heap_contents *heap = &answer->run.paths.contents;
    print_table_heading("Structures that no root reaches", "the block that heads each");
    for (size_t i = 0; i < MIN(heap->losses.count, answer->row_limit); i++) {
        const struct named_total *loss = &heap->losses.items[i];
        char *remark =
            must_format("%s structure%s, %s", human_count(loss->structures).text,
                        plural(loss->structures), *loss->remark ? "not reached" : "lost");
        view_end_line(print_figures(&loss->weight, heap->live.bytes), loss->name, remark);
        free(remark);
        if (*loss->remark) {
            print_no_figures(0);
            view_dim_line("%*s%s", INDENT_COLUMNS, "", loss->remark);
        }
    }
    print_rest(heap->losses.count, answer->row_limit);
}

static void print_part(int used, double bytes, enum style style, const char *text)
{
    printf("%*s  %s", used - 2, human_bytes(bytes).text, text_style(style));
    text_print(stdout, text);
    puts(text_style(STYLE_PLAIN));
}

static void print_site(const struct why_answer *answer, const struct site_paths *site)
{
    const struct weight live = reach_live(&site->reach);
    int used = printf("%10s %s %6s  ", human_bytes(live.bytes).text, view_error(&live).text,
                      human_percent(live.bytes / reach_live(&answer->run.paths.total).bytes).text);
    groups_print(&answer->run.groups, site->group, used);

    if (site->reach.lost.samples > 0)
        print_part(used, site->reach.lost.bytes, STYLE_RED, "lost: unreachable from any root");
    double rest = 0;
    for (size_t i = 0; i < site->holding_count; i++) {
        if (i < answer->path_limit)
            print_part(used, site->holdings[i].weight.bytes, STYLE_CYAN, site->holdings[i].path);
        else
            rest += site->holdings[i].weight.bytes;
    }
    if (site->holding_count > answer->path_limit)
        view_dim_line("%*s  by %zu more; --paths 0 shows all", used - 2, human_bytes(rest).text,
                      site->holding_count - answer->path_limit);
    if (site->reach.garbage.samples > 0)
        view_dim_line("%*s  more is garbage", used - 2,
                      human_bytes(site->reach.garbage.bytes).text);
}

static void print_sites(const struct why_answer *answer)
{
    view_heading("The sampled blocks by %s, and the paths that reach them",
                 groups_noun(&answer->run.groups));
    for (size_t i = 0; i < MIN(answer->run.paths.site_count, answer->row_limit); i++)
        print_site(answer, &answer->run.paths.sites[i]);
    print_rest(answer->run.paths.site_count, answer->row_limit);
}

static void print_advice(const struct named_totals *modules)
{
    putchar('\n');
    view_dim_line("%s has no debug information, so its types and fields are only sizes.",
                  modules->items[0].name);
    view_dim_line("For their names, install its debug package or build it with -g; or set");
    view_dim_line("DEBUGINFOD_URLS, and take the snapshot with --debuginfod.");
}

void why_print_text(const struct why_answer *answer)
{
    const struct heap_contents *heap = &answer->run.paths.contents;
    print_summary(&answer->run.paths);
    if (heap->holders.items[ALL_HOLDERS].first_child) {
        print_table_heading("Holders, by what would be freed without each", "path");
        print_children(answer, ALL_HOLDERS, answer->row_limit, 0);
    }
    if (heap->types.count > 0)
        print_types(answer);
    if (heap->losses.count > 0)
        print_losses(answer);
    if (answer->run.paths.site_count > 0)
        print_sites(answer);
    if (heap->untyped_modules.count > 0)
        print_advice(&heap->untyped_modules);
}
