/* The leak suspects in a report, and the growth that is less than that. */
#include "tools/commands/report/sections.h"

#include "tools/analysis/native_frames.h"

#include <sys/param.h>

/* Lesser findings must not bury the suspects. */
enum { LESSER_LIMIT = 3 };

static const char *const headings[GROWTH_KINDS] = {
    [GROWTH_LEVEL] = "These only took the place of other blocks: RSS and the allocator's "
                     "total stayed level.",
    [GROWTH_TIDIED] = "These grew, and were freed while the program still ran.",
    [GROWTH_ENDED] = "These grew in a process that was only a part of the run.",
    [GROWTH_FEW_SAMPLES] = "These grew, by too few samples to tell. Record for "
                           "longer, or with a higher --rate.",
    [GROWTH_RECENT] = "These grew lately, and the trace does not show whether they ever "
                      "shrink. Record for longer, or with a larger --max-size.",
    [GROWTH_UNCOLLECTED] = "These grew, and may be garbage: no collection came late in the run.",
    [GROWTH_IMPORT] = "These grew as modules were loaded, which is start-up.",
    [GROWTH_JOB] = "These grew, with many other sites, until a short job ended.",
};

static double live_bytes(const struct groups *groups, const struct leak_finding *finding)
{
    return groups->items[finding->group].weights[MEASURE_LIVE].bytes;
}

void leaks_print_suspects(const struct leak_finding *list, size_t count,
                          const struct groups *groups)
{
    bool searched = false, freed_at_exit = false;
    for (size_t i = 0; i < count; i++) {
        searched |= leak_finding_is_searched(&list[i]);
        freed_at_exit |= list[i].freed_at_exit_bytes > 0;
    }
    view_dim_line("%11s %-*s %11s  %s%s", "growth", VIEW_ERROR_COLUMNS, "", "live at end",
                  searched ? "     held       lost  " : "", groups_noun(groups));
    for (const struct leak_finding *it = list; it < list + count; it++) {
        const struct weight rate = growth_rate(&it->growth);
        int used = printf("%9s/s %s %11s  ", human_bytes(rate.bytes).text, view_error(&rate).text,
                          human_bytes(live_bytes(groups, it) + it->freed_at_exit_bytes).text);
        if (leak_finding_is_searched(it))
            used += printf("%9s  %9s  ", human_bytes(it->searched.held.bytes).text,
                           human_bytes(it->searched.lost.bytes).text);
        else if (searched)
            used += printf("%9s  %9s  ", "-", "-");
        groups_print(groups, it->group, used);
        groups_print_native(
            groups, native_frames_of_growth(groups, it->group, it->growth.weight.bytes), used);
        if (it->holder)
            view_end_line(printf("%*s  held by ", used, ""), it->holder, NULL);
    }
    if (freed_at_exit)
        view_dim_line("What the program freed only as it exited counts as live here.");
}

static void print_lost(const struct leaks *leaks, const struct groups *groups, size_t limit)
{
    size_t count;
    struct ranked *lost = leaks_rank_lost(leaks, &count);
    if (count > 0)
        view_heading("Certain leaks: no root reaches at least so much");
    for (size_t i = 0; i < MIN(count, limit); i++)
        groups_print(groups, lost[i].group,
                     printf("%11s %s  ", human_bytes(lost[i].weight.bytes).text,
                            view_error(&lost[i].weight).text));
    if (count > limit)
        view_dim_line("and %zu more", count - limit);
    free(lost);
}

static json_t *lost_json(const struct leaks *leaks, const struct groups *groups)
{
    size_t count;
    struct ranked *lost = leaks_rank_lost(leaks, &count);
    json_t *rows = groups_ranked_json(groups, MEASURE_LIVE, lost, count);
    free(lost);
    return rows;
}

/* These show an amount, since a rate would say that the growth goes on. */
static void print_lesser(const struct leak_finding *list, size_t count, const struct groups *groups)
{
    view_dim_line("%s", headings[list->growth.kind]);
    for (const struct leak_finding *it = list; it < list + count; it++)
        groups_print(groups, it->group,
                     printf("  by %9s %s  ", human_bytes(it->growth.weight.bytes).text,
                            view_error(&it->growth.weight).text));
}

void leaks_print(const struct leaks *leaks, const struct leak_findings *found,
                 const struct groups *groups, size_t limit)
{
    if (found->count > 0)
        view_heading(found->suspects ? "Leak suspects: live bytes that kept growing"
                                     : "Growth that makes no suspect");
    for (size_t first = 0, count; first < found->count; first += count) {
        const struct leak_finding *list = &found->items[first];
        for (count = 1; first + count < found->count; count++)
            if (list[count].growth.kind != list->growth.kind)
                break;
        bool suspects = list->growth.kind == GROWTH_LEAK;
        size_t shown =
            MIN(count, suspects || limit > SIZE_MAX / 4 ? limit : MIN(limit, LESSER_LIMIT));
        (suspects ? leaks_print_suspects : print_lesser)(list, shown, groups);
        if (count > shown)
            view_dim_line("and %zu more", count - shown);
    }
    print_lost(leaks, groups, limit);
}

static void add_suspect_keys(json_t *row, const struct leak_finding *suspect,
                             const struct groups *groups)
{
    const struct weight rate = growth_rate(&suspect->growth);
    const struct interval interval = weight_interval(&rate);
    json_object_set_new(row, "growth_bytes_per_second", json_rounded(rate.bytes));
    json_object_set_new(row, "growth_bytes_per_second_low", json_rounded(interval.low));
    json_object_set_new(row, "growth_bytes_per_second_high", json_rounded(interval.high));
    json_object_set_new(row, "freed_at_exit_bytes", json_rounded(suspect->freed_at_exit_bytes));
    json_t *callers = json_array();
    for (size_t i = 0; i < suspect->callers.count; i++) {
        const struct frame *frame = &groups->analysis->stacks.frames[suspect->callers.frames[i]];
        json_array_append_new(
            callers, json_pack("{so so sI}", "function", json_text(frame->function), "file",
                               json_text(frame->file), "line", (json_int_t)frame->line));
    }
    json_object_set_new(row, "callers", callers);
    groups_json_native(
        row, groups, native_frames_of_growth(groups, suspect->group, suspect->growth.weight.bytes));
}

static json_t *finding_json(const struct leak_finding *finding, const struct groups *groups)
{
    json_t *row = groups_json(groups, finding->group), *pids = json_array();
    json_object_set_new(row, "live_bytes", json_rounded(live_bytes(groups, finding)));
    if (leak_finding_is_searched(finding)) {
        json_object_set_new(row, "held_bytes", json_rounded(finding->searched.held.bytes));
        json_object_set_new(row, "lost_bytes", json_rounded(finding->searched.lost.bytes));
    }
    if (finding->holder)
        json_object_set_new(row, "holder", json_text(finding->holder));
    for (size_t i = 0; i < finding->pid_count; i++)
        json_array_append_new(pids, json_integer((json_int_t)finding->pids[i]));
    json_object_set_new(row, "processes", pids);
    if (analysis_is_of_mappings(groups->analysis))
        json_object_set_new(row, "heap", json_string("mapped"));
    if (finding->growth.kind == GROWTH_LEAK) {
        add_suspect_keys(row, finding, groups);
    } else {
        json_object_set_new(row, "growth_bytes", json_rounded(finding->growth.weight.bytes));
        json_object_set_new(row, "reason", json_string(growth_kind_key(finding->growth.kind)));
    }
    return row;
}

void leaks_json(json_t *report, const struct leaks *leaks, const struct leak_findings *found,
                enum leak_verdict verdict, const struct groups *groups)
{
    static const char *const verdicts[] = {[LEAKS_NONE] = "none",
                                           [LEAKS_TOO_LITTLE_DATA] = "too_little_data",
                                           [LEAKS_UNSEEN_GROWTH] = "unseen_growth",
                                           [LEAKS_SUSPECTED] = "suspects"};
    json_t *suspects = json_array(), *others = json_array();
    for (size_t i = 0; i < found->count; i++)
        json_array_append_new(i < found->suspects ? suspects : others,
                              finding_json(&found->items[i], groups));
    json_object_set_new(report, "leak_verdict", json_string(verdicts[verdict]));
    json_object_set_new(report, "leak_suspects", suspects);
    json_object_set_new(report, "other_growth", others);
    json_object_set_new(report, "lost", lost_json(leaks, groups));
}

void leaks_json_add_mappings(json_t *report, const struct verdict *verdict,
                             const struct groups *mappings)
{
    json_t *suspects = json_object_get(report, "leak_suspects");
    for (size_t i = 0; i < verdict_suspects(verdict); i++) {
        bool is_mapping;
        const struct leak_finding *suspect = verdict_finding(verdict, i, &is_mapping);
        if (is_mapping)
            json_array_insert_new(suspects, i, finding_json(suspect, mappings));
    }
}
