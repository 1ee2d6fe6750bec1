/* memgc why: the paths from roots by which each site's live blocks are reached. */
#include "tools/commands/view/group_names.h"
#include "tools/commands/view/view.h"
#include "tools/recorder/request.h"
#include "tools/support/memory.h"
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

/* The blocks of one group that are reached by one path. */
struct holding {
    group_id group;
    uint32_t path;
    struct weight weight;
};

struct snapshot {
    struct holding *holdings;
    size_t count;
    size_t capacity;
    struct map index;
    struct interner paths;
    struct weight garbage;
};

/* Blocks are weighed as a snapshot shows them, since a heap that is destroyed frees them after. */
struct why {
    struct filter *filter;
    size_t site_limit;
    size_t path_limit;
    bool refresh;
    bool json;

    struct analysis *analysis;
    struct groups groups;
    struct snapshot open;
    struct snapshot *latest; /* for each heap of the present file */
    size_t latest_capacity;
    struct map heaps;
    struct snapshot all;
    size_t heap_count;
    uint64_t time_us; /* of the last snapshot */
    uint64_t end_us;  /* of its file */
};

static void snapshot_add(struct snapshot *snapshot, group_id group, const char *path,
                         const struct weight *weight)
{
    uint32_t path_number = intern(&snapshot->paths, path, strlen(path));
    uint64_t key = (uint64_t)group << 32 | path_number;
    uint32_t number = map_get(&snapshot->index, key);
    if (number == 0) {
        number = ++snapshot->count;
        snapshot->holdings =
            must_grow(snapshot->holdings, &snapshot->capacity, number, sizeof(struct holding));
        snapshot->holdings[number - 1] = (struct holding){.group = group, .path = path_number};
        map_set(&snapshot->index, key, number);
    }
    weight_add(&snapshot->holdings[number - 1].weight, weight);
}

static void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->holdings);
    map_free(&snapshot->index);
    interner_free(&snapshot->paths);
    *snapshot = (struct snapshot){0};
}

static void block_reached(void *context, const struct block *block, const char *path)
{
    struct why *why = context;
    snapshot_add(&why->open, groups_of_row(&why->groups, block->row), path, &block->weight);
}

static void block_ended(void *context, const struct block *block)
{
    struct why *why = context;
    if (block->unreachable)
        weight_add(&why->open.garbage, &block->weight);
}

static void keep_snapshot(struct why *why, uint64_t heap)
{
    uint32_t number = map_get(&why->heaps, heap);
    if (number == 0) {
        number = why->heaps.count + 1;
        why->latest = must_grow(why->latest, &why->latest_capacity, number, sizeof *why->latest);
        map_set(&why->heaps, heap, number);
    }
    snapshot_clear(&why->latest[number - 1]);
    why->latest[number - 1] = why->open;
    why->open = (struct snapshot){0};
}

static void extra_event(void *context, const struct memgc_trace_event *event)
{
    struct why *why = context;
    if (event->kind == MEMGC_TRACE_PATHS_BEGIN) {
        snapshot_clear(&why->open);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        keep_snapshot(why, event->heap);
        why->time_us = event->time_us;
    }
}

static void file_ended(void *context)
{
    struct why *why = context;
    for (size_t heap = 0; heap < why->heaps.count; heap++) {
        struct snapshot *snapshot = &why->latest[heap];
        for (size_t i = 0; i < snapshot->count; i++) {
            const struct holding *holding = &snapshot->holdings[i];
            snapshot_add(&why->all, holding->group, interned_key(&snapshot->paths, holding->path),
                         &holding->weight);
        }
        weight_add(&why->all.garbage, &snapshot->garbage);
        snapshot_clear(snapshot);
    }
    if (why->heaps.count > 0)
        why->end_us = why->analysis->file.now_us;
    why->heap_count += why->heaps.count;
    map_free(&why->heaps);
    snapshot_clear(&why->open);
}

/* The holdings, by group and then largest first, with where each group's begin. */
struct answer {
    struct weight total;
    struct ranked *sites;
    size_t site_count;
    size_t *first;
};

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left;
    const struct holding *b = right;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    if (a->weight.bytes != b->weight.bytes)
        return a->weight.bytes > b->weight.bytes ? -1 : 1;
    return (a->path > b->path) - (a->path < b->path);
}

static struct answer rank_holdings(struct why *why)
{
    struct snapshot *all = &why->all;
    struct answer answer = {.sites = must_alloc(all->count, sizeof *answer.sites),
                            .first = must_alloc(why->groups.count, sizeof *answer.first)};
    if (all->count > 1)
        qsort(all->holdings, all->count, sizeof *all->holdings, compare_holdings);
    for (size_t i = 0; i < all->count; i++) {
        const struct holding *holding = &all->holdings[i];
        if (i == 0 || holding->group != holding[-1].group) {
            answer.first[holding->group] = i;
            answer.sites[answer.site_count++].group = holding->group;
        }
        weight_add(&answer.sites[answer.site_count - 1].weight, &holding->weight);
        weight_add(&answer.total, &holding->weight);
    }
    ranked_sort(answer.sites, answer.site_count);
    return answer;
}

static const struct holding *holdings_of(const struct why *why, const struct answer *answer,
                                         group_id group, size_t *count)
{
    const struct holding *first = &why->all.holdings[answer->first[group]];
    const struct holding *end = first;
    while (end < why->all.holdings + why->all.count && end->group == group)
        end++;
    *count = (size_t)(end - first);
    return first;
}

static void print_site(const struct why *why, const struct answer *answer,
                       const struct ranked *site)
{
    putchar('\n');
    int used = printf("%10s %s %6s  ", human_bytes(site->weight.bytes).text,
                      view_error(&site->weight).text,
                      human_percent(site->weight.bytes / answer->total.bytes).text);
    groups_print(&why->groups, site->group, used);

    size_t count;
    const struct holding *holdings = holdings_of(why, answer, site->group, &count);
    double rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (i >= why->path_limit) {
            rest += holdings[i].weight.bytes;
            continue;
        }
        printf("%*s%s  ", used - 2, human_bytes(holdings[i].weight.bytes).text,
               text_style(STYLE_CYAN));
        text_print(stdout, interned_key(&why->all.paths, holdings[i].path));
        puts(text_style(STYLE_PLAIN));
    }
    if (count > why->path_limit)
        view_dim_line("%*s  by %zu more; --paths 0 shows all", used - 2, human_bytes(rest).text,
                      count - why->path_limit);
}

static void print_text(const struct why *why, const struct answer *answer)
{
    if (why->heap_count == 1)
        view_field("Snapshot", "at %s of %s", human_duration(1000.0 * (double)why->time_us).text,
                   human_duration(1000.0 * (double)why->end_us).text);
    else
        view_field("Snapshots", "the last of each of %zu heaps", why->heap_count);
    view_field("Reachable", "%s", view_estimate(MEASURE_LIVE, &answer->total).text);
    view_field("Garbage", "%s, newly found unreachable",
               view_estimate(MEASURE_LIVE, &why->all.garbage).text);
    for (size_t i = 0; i < MIN(answer->site_count, why->site_limit); i++)
        print_site(why, answer, &answer->sites[i]);
    if (answer->site_count > why->site_limit) {
        putchar('\n');
        view_dim_line("and %zu more; --limit 0 shows all", answer->site_count - why->site_limit);
    }
}

static void print_json(const struct why *why, const struct answer *answer)
{
    json_t *sites = json_array();
    for (size_t s = 0; s < MIN(answer->site_count, why->site_limit); s++) {
        size_t count;
        const struct holding *holdings = holdings_of(why, answer, answer->sites[s].group, &count);
        json_t *paths = json_array();
        for (size_t i = 0; i < MIN(count, why->path_limit); i++) {
            json_t *path = json_pack("{so}", "path",
                                     json_text(interned_key(&why->all.paths, holdings[i].path)));
            view_json_weight(path, MEASURE_LIVE, &holdings[i].weight);
            json_array_append_new(paths, path);
        }
        json_t *site = groups_json(&why->groups, answer->sites[s].group);
        view_json_weight(site, MEASURE_LIVE, &answer->sites[s].weight);
        json_object_set_new(site, "paths", paths);
        json_array_append_new(sites, site);
    }
    json_print(json_pack("{so so sI so}", "total_bytes", json_rounded(answer->total.bytes),
                         "unreachable_bytes", json_rounded(why->all.garbage.bytes), "heaps",
                         (json_int_t)why->heap_count, "sites", sites));
}

static void ask_for_snapshot(const char *path)
{
    int error = record_request_snapshot(path, REFRESH_SECONDS * UINT64_C(1000000000));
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
    filter_refuse_lifetimes(why->filter);
    if (why->site_limit == 0)
        why->site_limit = why->json ? SIZE_MAX : DEFAULT_SITES;
    if (why->path_limit == 0)
        why->path_limit = why->json ? SIZE_MAX : DEFAULT_PATHS;
}

static int run(struct cli_args *args)
{
    static const struct observer observer = {.extra_event = extra_event,
                                             .block_reached = block_reached,
                                             .block_ended = block_ended,
                                             .file_ended = file_ended};
    struct why why = {.filter = filter_create()};
    parse_options(&why, args);
    for (int i = 0; why.refresh && i < args->operand_count; i++)
        ask_for_snapshot(args->operands[i]);

    why.groups.analysis = why.analysis = analysis_create(why.filter, ANALYSIS_SITES);
    analysis_observe(why.analysis, &observer, &why);
    enum trace_outcome outcome = analysis_read(why.analysis, args->operands, args->operand_count);
    struct answer answer = rank_holdings(&why);
    if (outcome != TRACE_UNREADABLE && why.json)
        print_json(&why, &answer);
    else if (why.heap_count > 0)
        print_text(&why, &answer);
    if (outcome != TRACE_UNREADABLE && why.heap_count == 0)
        cli_warning(
            "there are no root paths. Only a libmemgc heap gives them: with --refresh, after "
            "memgc_record_snapshot(), or at exit if its other threads are at safepoints. "
            "'memgc report --by live --tree callers' shows who allocated what is live");

    free(answer.sites);
    free(answer.first);
    free(why.latest);
    snapshot_clear(&why.all);
    groups_free(&why.groups);
    analysis_destroy(why.analysis);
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
