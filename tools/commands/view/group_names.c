/* How groups are named to the user: in flags, in tables and in JSON. */
#include "tools/commands/view/view.h"

#include "tools/support/memory.h"

#include <inttypes.h>

void groups_check_label_key(const struct groups *groups)
{
    if (groups_lack_label_key(groups))
        cli_warning("no block has the label '%s'; --group label shows those that there are",
                    groups->label_key);
}

const char *groups_noun(const struct groups *groups)
{
    static const char *const nouns[] = {"site",  "function", "file",   "type",
                                        "label", "thread",   "process"};
    return nouns[groups->grouping];
}

static char *name_labels(const struct groups *groups, const struct label_set *set)
{
    char *text = NULL;
    for (size_t i = 0; i < set->count; i++) {
        if (!groups_use_label(groups, &set->labels[i]))
            continue;
        char *longer = must_format("%s%s%s=%s", text ? text : "", text ? " " : "",
                                   set->labels[i].key, set->labels[i].value);
        free(text);
        text = longer;
    }
    return text ? text : must_strdup("<no label>");
}

static char *place_of(const struct frame *frame)
{
    return frame->line ? must_format("%s:%u", frame->file, frame->line) : must_strdup(frame->file);
}

static void print_name(const struct groups *groups, group_id id, int used_columns, const char *via)
{
    const struct group *group = &groups->items[id];
    const struct frame *frame = &group->frame;
    const struct row *row = &groups->analysis->rows[group->row];
    char *made = NULL;
    switch (group->grouping) {
    case GROUP_LINE:
        made = place_of(frame);
        view_end_with_site(used_columns, frame->function, made, via);
        break;
    case GROUP_FUNCTION:
        view_end_with_site(used_columns, frame->function, frame->file, via);
        break;
    case GROUP_FILE:
        view_end_line(used_columns, *frame->file ? frame->file : "<no file>", NULL);
        break;
    case GROUP_TYPE:
        view_end_line(used_columns, row->type ? row->type : "<no type>", NULL);
        break;
    case GROUP_LABEL:
        made = name_labels(groups, row->labels);
        view_end_line(used_columns, made, NULL);
        break;
    case GROUP_THREAD:
        made = must_format("id %" PRIu64 " in process %" PRIu64, row->thread->id, row->thread->pid);
        view_end_line(used_columns, row->thread->name ? row->thread->name : "<unnamed>", made);
        break;
    case GROUP_PROCESS:
        made = must_format("process %" PRIu64 "%s", row->thread->pid,
                           row->thread->process->ended_early ? ", ended" : "");
        view_end_line(used_columns, basename(row->thread->process->program), made);
        break;
    }
    free(made);
}

void groups_print(const struct groups *groups, group_id id, int used_columns)
{
    print_name(groups, id, used_columns, groups_via(groups, id));
}

void groups_print_caller(const struct groups *groups, group_id id, int used_columns)
{
    print_name(groups, id, used_columns, NULL);
}

void groups_print_native(const struct groups *groups, stack_id native, int columns)
{
    const struct stacks *stacks = &groups->analysis->stacks;
    for (stack_id at = native; at != STACK_ROOT; at = stacks->nodes[at].parent) {
        const struct frame *frame = stacks_innermost(stacks, at);
        char *place = place_of(frame);
        view_end_with_site(printf("%*s  %-4s ", columns, "", at == native ? "in" : "from"),
                           frame->function, place, NULL);
        free(place);
    }
}

static json_t *frame_json(const struct frame *frame)
{
    return must(json_pack("{so so si}", "function", json_text(frame->function), "file",
                          json_text(frame->file), "line", (int)frame->line));
}

void groups_json_native(json_t *row, const struct groups *groups, stack_id native)
{
    if (native == STACK_ROOT)
        return;
    const struct stacks *stacks = &groups->analysis->stacks;
    json_t *frames = json_array();
    for (stack_id at = native; at != STACK_ROOT; at = stacks->nodes[at].parent)
        json_array_append_new(frames, frame_json(stacks_innermost(stacks, at)));
    json_object_set_new(row, "native_frames", frames);
}

static json_t *labels_json(const struct groups *groups, const struct label_set *set)
{
    json_t *object = json_object();
    for (size_t i = 0; i < set->count; i++) {
        json_t *key = json_text(set->labels[i].key);
        if (groups_use_label(groups, &set->labels[i]))
            json_object_set_new(object, json_string_value(key), json_text(set->labels[i].value));
        json_decref(key);
    }
    return object;
}

static json_t *name_json(const struct groups *groups, group_id id)
{
    const struct group *group = &groups->items[id];
    const struct frame *frame = &group->frame;
    const struct row *row = &groups->analysis->rows[group->row];
    switch (group->grouping) {
    case GROUP_LINE:
        return frame_json(frame);
    case GROUP_FUNCTION:
        return must(json_pack("{so so}", "function", json_text(frame->function), "file",
                              json_text(frame->file)));
    case GROUP_FILE:
        return must(json_pack("{so}", "file", json_text(frame->file)));
    case GROUP_TYPE:
        return must(json_pack("{so}", "type", json_text(row->type)));
    case GROUP_LABEL:
        return must(json_pack("{so}", "labels", labels_json(groups, row->labels)));
    case GROUP_PROCESS:
        return must(json_pack("{sI so sb}", "pid", (json_int_t)row->thread->pid, "program",
                              json_text(row->thread->process->program), "running",
                              !row->thread->process->ended_early));
    default:
        return must(json_pack("{sI sI so}", "pid", (json_int_t)row->thread->pid, "thread",
                              (json_int_t)row->thread->id, "thread_name",
                              json_text(row->thread->name)));
    }
}

json_t *groups_json(const struct groups *groups, group_id id)
{
    json_t *object = name_json(groups, id);
    const char *via = groups_via(groups, id);
    if (via)
        json_object_set_new(object, "via", json_text(via));
    return object;
}

json_t *groups_ranked_json(const struct groups *groups, enum measure measure,
                           const struct ranked *list, size_t count)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *row = groups_json(groups, list[i].group);
        view_json_weight(row, measure, &list[i].weight);
        json_array_append_new(rows, row);
    }
    return rows;
}
