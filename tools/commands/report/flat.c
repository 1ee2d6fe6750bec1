/* A report as a table with a line for each group. */
#include "tools/commands/report/sections.h"

#include <math.h>
#include <sys/param.h>

/* Prints the columns that every table begins with, and returns their width. */
static int print_amount(const struct groups *groups, enum measure measure,
                        const struct weight *weight)
{
    double total = groups->analysis->summary.weights[measure].bytes;
    return printf("%10s %s %6s", view_amount(measure, weight->bytes).text, view_error(weight).text,
                  human_percent(weight->bytes / total).text);
}

static void print_rest(const struct ranked *list, size_t count, size_t limit, enum measure measure)
{
    struct weight rest = {0};
    for (size_t i = limit; i < count; i++)
        weight_add(&rest, &list[i].weight);
    if (count > limit)
        view_dim_line("%10s in %zu more; --limit 0 shows all",
                      view_amount(measure, rest.bytes).text, count - limit);
}

static struct human lifetime_text(double ns)
{
    if (isinf(ns))
        return (struct human){"survives"};
    return ns < 1000 ? (struct human){"< 1 us"} : human_duration(ns);
}

static bool is_suspect(const struct leak_findings *found, group_id id)
{
    for (size_t i = 0; i < found->suspects; i++)
        if (found->items[i].group == id)
            return true;
    return false;
}

static void print_heap(const struct groups *groups, const struct lifetimes *lifetimes,
                       const struct leak_findings *found, enum measure measure, size_t limit)
{
    size_t count;
    struct ranked *list = groups_rank(groups, measure, &count);
    bool show_young =
        measure == MEASURE_LIVE && groups->analysis->summary.weights[MEASURE_YOUNG].samples > 0;
    view_heading("%s, by %s%s", view_measure_name(measure), groups_noun(groups),
                 groups->order == ORDER_OBJECTS ? ", most objects first" : "");
    view_dim_line("%10s %-*s %6s %7s %9s %6s%s  %s", "bytes", VIEW_ERROR_COLUMNS, "error", "share",
                  "objects", "lifetime", "short", show_young ? "  young" : "", groups_noun(groups));

    for (size_t i = 0; i < MIN(count, limit); i++) {
        group_id id = list[i].group;
        int used = print_amount(groups, measure, &list[i].weight);
        double lifetime_ns = lifetimes_percentile_ns(lifetimes, id, 0.5);
        /* Most of a leaking site's blocks may die young, and their median would seem to acquit it.
         */
        bool misleads = is_suspect(found, id) && !isinf(lifetime_ns);
        used += printf(" %7s %9s %5.0f%%", human_count(list[i].weight.objects).text,
                       misleads ? "grows" : lifetime_text(lifetime_ns).text,
                       100 * lifetimes_short_share(lifetimes, id));
        if (show_young)
            used += printf(" %5.0f%%", 100 * groups->items[id].weights[MEASURE_YOUNG].bytes /
                                           list[i].weight.bytes);
        groups_print(groups, id, used + printf("  "));
    }
    print_rest(list, count, limit, measure);
    free(list);
}

static void print_cpu(const struct groups *groups, bool in_collector, size_t limit)
{
    size_t count;
    struct ranked *list = in_collector ? groups_rank(groups, MEASURE_COLLECTOR, &count)
                                       : groups_rank_program_cpu(groups, &count);
    if (count > 0) {
        view_heading("CPU time in the %s, by %s", in_collector ? "collector" : "program",
                     groups_noun(groups));
        view_dim_line("%10s %-*s %6s  %s", "time", VIEW_ERROR_COLUMNS, "error", "share",
                      groups_noun(groups));
    }
    for (size_t i = 0; i < MIN(count, limit); i++) {
        int used = print_amount(groups, MEASURE_CPU, &list[i].weight);
        groups_print(groups, list[i].group, used + printf("  "));
    }
    print_rest(list, count, limit, MEASURE_CPU);
    free(list);
}

void flat_print(const struct groups *groups, const struct lifetimes *lifetimes,
                const struct leak_findings *found, enum measure measure, size_t limit)
{
    if (measure == MEASURE_CPU) {
        print_cpu(groups, false, limit);
        print_cpu(groups, true, limit);
    } else {
        print_heap(groups, lifetimes, found, measure, limit);
    }
}

static json_t *lifetime_json(const struct lifetimes *lifetimes, group_id id, double share)
{
    double ns = lifetimes_percentile_ns(lifetimes, id, share);
    return isinf(ns) ? json_null() : json_rounded(ns);
}

json_t *flat_json(const struct groups *groups, const struct lifetimes *lifetimes,
                  enum measure measure, size_t limit)
{
    size_t count;
    struct ranked *list = groups_rank(groups, measure, &count);
    json_t *sites = json_array();
    for (size_t i = 0; i < MIN(count, limit); i++) {
        group_id id = list[i].group;
        const struct weight *weights = groups->items[id].weights;
        json_t *site = groups_json(groups, id);
        view_json_weight(site, measure, &list[i].weight);
        if (measure == MEASURE_CPU) {
            json_object_set_new(site, "collector_ns", json_rounded(weights[MEASURE_COLLECTOR].ns));
        } else {
            json_object_set_new(site, "lifetime_p50_ns", lifetime_json(lifetimes, id, 0.5));
            json_object_set_new(site, "lifetime_p90_ns", lifetime_json(lifetimes, id, 0.9));
            json_object_set_new(site, "short_lived_share",
                                json_real(lifetimes_short_share(lifetimes, id)));
        }
        if (measure == MEASURE_LIVE)
            json_object_set_new(site, "young_bytes", json_rounded(weights[MEASURE_YOUNG].bytes));
        json_array_append_new(sites, site);
    }
    free(list);
    return sites;
}
