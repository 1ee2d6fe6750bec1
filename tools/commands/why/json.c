/* memgc why --json. memgc-why(1) lists the keys. */
#include "tools/commands/why/answer.h"

#include <sys/param.h>

static void set_amount(json_t *object, const char *key, double amount)
{
    json_object_set_new(object, key, json_rounded(amount));
}

/* An estimate also has its interval. */
static json_t *row_json(const char *key, const char *name, const struct weight *weight)
{
    json_t *row = json_pack("{so}", key, json_text(name));
    set_amount(row, "bytes", weight->bytes);
    set_amount(row, "blocks", weight->objects);
    if (weight->samples > 0) {
        set_amount(row, "bytes_low", weight_interval(weight).low);
        set_amount(row, "bytes_high", weight_interval(weight).high);
    }
    return row;
}

static json_t *holders_json(const struct why_answer *answer)
{
    const struct holders *holders = &answer->run.paths.contents.holders;
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(holders->count - 1, answer->row_limit); i++) {
        const struct holder *holder = &holders->items[holders->by_size[i]];
        char *path = holders_path(holders, holders->by_size[i]);
        json_t *row = row_json("path", path, &holder->retained);
        free(path);
        set_amount(row, "untyped_bytes", holder->untyped_bytes);
        json_t *sites = groups_ranked_json(&answer->run.groups, MEASURE_LIVE, holder->sites,
                                           MIN(holder->site_count, answer->path_limit));
        json_object_update_new(row, json_pack("{si sb sb so}", "depth", (int)holder->depth, "guess",
                                              holder->is_guess, "shared", holder->is_shared,
                                              "sites", sites));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *types_json(const struct named_totals *types, size_t limit)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(types->count, limit); i++)
        json_array_append_new(rows,
                              row_json("type", types->items[i].name, &types->items[i].weight));
    return rows;
}

static json_t *losses_json(const struct named_totals *losses, size_t limit)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(losses->count, limit); i++) {
        const struct named_total *loss = &losses->items[i];
        json_t *row = row_json("head", loss->name, &loss->weight);
        set_amount(row, "structures", loss->structures);
        json_object_set_new(row, "doubt", json_text(*loss->remark ? loss->remark : NULL));
        json_array_append_new(rows, row);
    }
    return rows;
}

static void set_coverage(json_t *all, const struct search_coverage *coverage)
{
    bool is_known = coverage->processes > 0;
    json_object_set_new(all, "resident_bytes",
                        is_known ? json_rounded(coverage->resident) : json_null());
    json_object_set_new(all, "free_bytes", is_known ? json_rounded(coverage->free) : json_null());
    json_object_set_new(all, "unsearched_bytes",
                        is_known ? json_rounded(coverage->unsearched) : json_null());
    json_object_set_new(all, "shared_bytes",
                        is_known ? json_rounded(coverage->shared) : json_null());
    json_t *parts = json_array();
    for (size_t i = 0; i < coverage->parts.count; i++) {
        const struct named_total *part = &coverage->parts.items[i];
        json_array_append_new(parts, json_pack("{so so}", "name", json_text(part->name), "bytes",
                                               json_rounded(part->weight.bytes)));
    }
    json_object_set_new(all, "unsearched", parts);
}

static void set_unreachable(json_t *object, const struct weight *lost, const struct weight *garbage)
{
    set_amount(object, "unreachable_bytes", lost->bytes + garbage->bytes);
    set_amount(object, "lost_bytes", lost->bytes);
}

static json_t *site_json(const struct why_answer *answer, const struct site_paths *site)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < MIN(site->holding_count, answer->path_limit); i++) {
        json_t *path = json_pack("{so}", "path", json_text(site->holdings[i].path));
        view_json_weight(path, MEASURE_LIVE, &site->holdings[i].weight);
        json_array_append_new(paths, path);
    }
    json_t *row = groups_json(&answer->run.groups, site->group);
    view_json_weight(row, MEASURE_LIVE, &site->reach.held);
    set_unreachable(row, &site->reach.lost, &site->reach.garbage);
    json_object_set_new(row, "paths", paths);
    return row;
}

static json_t *refusals_json(const struct root_paths *paths)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < paths->refusal_count; i++) {
        const struct snapshot_refusal *refusal = &paths->refusals[i];
        json_array_append_new(rows, json_pack("{sI ss so}", "pid", (json_int_t)refusal->pid, "heap",
                                              refused_heap_name(refusal), "reason",
                                              json_text(refusal->reason)));
    }
    return rows;
}

void why_print_json(const struct why_answer *answer)
{
    const struct root_paths *paths = &answer->run.paths;
    const struct heap_contents *heap = &paths->contents;
    json_t *all = json_object(), *sites = json_array(), *modules = json_array();
    set_amount(all, "heap_bytes", heap->live.bytes);
    set_amount(all, "total_bytes", contents_reachable(heap).bytes);
    set_unreachable(all, &heap->lost, &heap->garbage);
    set_amount(all, "unreached_bytes", heap->unreached.bytes);
    set_coverage(all, &heap->coverage);
    for (size_t i = 0; i < MIN(paths->site_count, answer->row_limit); i++)
        json_array_append_new(sites, site_json(answer, &paths->sites[i]));
    for (size_t i = 0; i < heap->untyped_modules.count; i++)
        json_array_append_new(modules, json_text(heap->untyped_modules.items[i].name));
    json_object_update_new(
        all,
        json_pack("{sb sI sI so so so so so so}", "exact",
                  heap->is_counted && heap->live.samples == 0, "heaps",
                  (json_int_t)paths->heap_count, "snapshots", (json_int_t)paths->most_snapshots,
                  "refusals", refusals_json(paths), "without_debug_information", modules, "holders",
                  holders_json(answer), "types", types_json(&heap->types, answer->row_limit),
                  "losses", losses_json(&heap->losses, answer->row_limit), "sites", sites));
    json_print(all);
}
