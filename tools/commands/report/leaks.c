/* The leak suspects in a report. */
#include "tools/commands/report/sections.h"

#include <sys/param.h>

void leaks_print(const struct leaks *leaks, const struct groups *groups, size_t limit)
{
    size_t count;
    struct ranked *list = leaks_rank(leaks, &count);
    if (count > 0) {
        view_heading("Leak suspects: live bytes that kept growing");
        view_dim_line("%11s %-*s %11s  %s", "growth", VIEW_ERROR_COLUMNS, "", "live at end",
                      groups_noun(groups));
    }
    bool any_freed = false;
    for (size_t i = 0; i < MIN(count, limit); i++) {
        group_id id = list[i].group;
        double live_bytes = groups->items[id].weights[MEASURE_LIVE].bytes;
        any_freed |= live_bytes == 0;
        int used = printf("%9s/s %s %11s  ", human_bytes(leaks_bytes_per_second(leaks, id)).text,
                          view_error(&list[i].weight).text, human_bytes(live_bytes).text);
        groups_print(groups, id, used);
    }
    if (count > limit)
        view_dim_line("and %zu more", count - limit);
    if (any_freed)
        view_dim_line("What has nothing live at the end grew until the program tidied up.");
    free(list);
}

json_t *leaks_json(const struct leaks *leaks, const struct groups *groups)
{
    size_t count;
    struct ranked *list = leaks_rank(leaks, &count);
    json_t *suspects = json_array();
    for (size_t i = 0; i < count; i++) {
        group_id id = list[i].group;
        json_t *suspect = groups_json(groups, id);
        json_object_set_new(suspect, "growth_bytes_per_second",
                            json_rounded(leaks_bytes_per_second(leaks, id)));
        json_object_set_new(suspect, "live_bytes",
                            json_rounded(groups->items[id].weights[MEASURE_LIVE].bytes));
        json_array_append_new(suspects, suspect);
    }
    free(list);
    return suspects;
}
