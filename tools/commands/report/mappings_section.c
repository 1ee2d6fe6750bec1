/* The program's own mappings in a report. */
#include "tools/commands/report/sections.h"

#include <sys/param.h>

static struct human resident_text(const struct mapped_sites *sites, double bytes)
{
    return sites->resident_is_known ? human_bytes(bytes) : (struct human){"unknown"};
}

static void print_sites(const struct mapped_sites *sites, const struct mapped_site *list,
                        size_t count, size_t limit)
{
    view_heading("Mappings, outside the heap, by %s", groups_noun(&sites->groups));
    view_dim_line("%10s %-*s %10s %13s  %s", "reserved", VIEW_ERROR_COLUMNS, "error", "resident",
                  "peak resident", groups_noun(&sites->groups));
    for (const struct mapped_site *site = list; site < list + MIN(count, limit); site++) {
        const struct weight *reserved = &site->reserved;
        int used =
            printf("%10s %*s %10s %13s  ", human_bytes(reserved->bytes).text, VIEW_ERROR_COLUMNS,
                   reserved->samples > 0 ? view_error(reserved).text : "",
                   resident_text(sites, site->resident_bytes).text,
                   resident_text(sites, site->most_resident_bytes).text);
        groups_print(&sites->groups, site->group, used);
    }
    if (count > limit)
        view_dim_line("and %zu more", count - limit);
    view_dim_line("Reserved and resident are at the end. Only what is resident takes memory.");
}

static void print_suspects(const struct mapped_sites *sites, const struct verdict *verdict,
                           size_t limit)
{
    size_t count = verdict->mapping_suspects;
    if (count > 0) {
        view_heading("Leak suspects among mappings: reserved bytes that kept growing");
        leaks_print_suspects(verdict->mappings.items, MIN(count, limit), &sites->groups);
    }
    if (count > limit)
        view_dim_line("and %zu more", count - limit);
}

void mappings_print(struct mapped_sites *sites, const struct verdict *verdict, size_t limit)
{
    size_t count;
    struct mapped_site *list = mapped_sites_rank(sites, &count);
    bool was_asked_for = !sites->follower;
    if (count > 0 &&
        (was_asked_for || verdict->mapping_suspects > 0 || mapped_sites_matter(sites))) {
        print_sites(sites, list, count, limit);
        if (!was_asked_for) {
            view_dim_line("--heap mapped shows them in any view.");
            print_suspects(sites, verdict, limit);
        }
    }
    free(list);
}

static json_t *resident_json(const struct mapped_sites *sites, double bytes)
{
    return sites->resident_is_known ? json_rounded(bytes) : json_null();
}

json_t *mappings_json(struct mapped_sites *sites, const struct verdict *verdict)
{
    size_t count;
    struct mapped_site *list = mapped_sites_rank(sites, &count);
    json_t *rows = json_array();
    for (const struct mapped_site *site = list; site < list + count; site++) {
        json_t *row = groups_json(&sites->groups, site->group);
        view_json_weight(row, MEASURE_LIVE, &site->reserved);
        json_object_set_new(row, "resident_bytes", resident_json(sites, site->resident_bytes));
        json_object_set_new(row, "most_resident_bytes",
                            resident_json(sites, site->most_resident_bytes));
        json_array_append_new(rows, row);
    }
    free(list);
    json_t *json = json_pack("{so}", "sites", rows);
    const struct leak_findings *found = sites->follower ? &verdict->mappings : &verdict->heap;
    leaks_json(json, sites->leaks, found, found->verdict, &sites->groups);
    return json;
}
