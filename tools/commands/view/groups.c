#include "tools/commands/view/groups.h"

#include "tools/commands/view/view.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <inttypes.h>
#include <string.h>

void groups_free(struct groups *groups)
{
    free(groups->items);
    free(groups->by_row);
    free(groups->by_frame);
    interner_free(&groups->keys);
}

/* The analysis interns its names, so their addresses will do for keys. */
static group_id find_group(struct groups *groups, const struct group *group, const void *first,
                           const void *second, unsigned line)
{
    const uint64_t key[] = {group->grouping, (uintptr_t)first, (uintptr_t)second, line};
    group_id id = intern(&groups->keys, key, sizeof key);
    if (id == groups->count) {
        groups->items = must_grow(groups->items, &groups->capacity, id + 1, sizeof *group);
        groups->items[groups->count++] = *group;
    }
    return id;
}

group_id groups_of_frame(struct groups *groups, frame_id id)
{
    if (id >= groups->frame_capacity)
        groups->by_frame =
            must_grow(groups->by_frame, &groups->frame_capacity, id + 1, sizeof *groups->by_frame);
    if (groups->by_frame[id])
        return groups->by_frame[id] - 1;

    const struct group group = {
        .grouping = grouping_is_by_frame(groups->grouping) ? groups->grouping : GROUP_LINE,
        .frame = groups->analysis->stacks.frames[id],
    };
    /* A function goes by its name alone, so that builds in different folders can be compared. */
    group_id found =
        find_group(groups, &group, group.grouping == GROUP_FILE ? NULL : group.frame.function,
                   group.grouping == GROUP_FUNCTION ? NULL : group.frame.file,
                   group.grouping == GROUP_LINE ? group.frame.line : 0);
    groups->by_frame[id] = found + 1;
    return found;
}

static bool is_shown(const struct groups *groups, const struct memgc_trace_label *label)
{
    return !groups->label_key || strcmp(label->key, groups->label_key) == 0;
}

static const void *label_key_of(const struct groups *groups, const struct label_set *set)
{
    if (!groups->label_key)
        return set;
    for (size_t i = 0; i < set->count; i++)
        if (is_shown(groups, &set->labels[i]))
            return set->labels[i].value;
    return NULL;
}

static group_id classify(struct groups *groups, uint32_t index)
{
    const struct row *row = &groups->analysis->rows[index];
    const struct group group = {.grouping = groups->grouping, .row = index};
    switch (groups->grouping) {
    case GROUP_TYPE:
        return find_group(groups, &group, row->type, NULL, 0);
    case GROUP_LABEL:
        return find_group(groups, &group, label_key_of(groups, row->labels), NULL, 0);
    case GROUP_THREAD:
        return find_group(groups, &group, row->thread, NULL, 0);
    default:
        return groups_of_frame(groups, groups->analysis->stacks.nodes[row->stack].frame);
    }
}

group_id groups_of_row(struct groups *groups, uint32_t row)
{
    if (row >= groups->row_capacity)
        groups->by_row =
            must_grow(groups->by_row, &groups->row_capacity, row + 1, sizeof *groups->by_row);
    if (!groups->by_row[row])
        groups->by_row[row] = classify(groups, row) + 1;
    return groups->by_row[row] - 1;
}

void groups_add_up(struct groups *groups)
{
    for (size_t id = 0; id < groups->count; id++)
        memset(groups->items[id].weights, 0, sizeof groups->items[id].weights);
    for (uint32_t row = 0; row < groups->analysis->row_count; row++) {
        group_id id = groups_of_row(groups, row);
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            weight_add(&groups->items[id].weights[measure],
                       &groups->analysis->rows[row].weights[measure]);
    }
}

void groups_check_label_key(const struct groups *groups)
{
    if (groups->grouping != GROUP_LABEL || !groups->label_key)
        return;
    for (size_t row = 0; row < groups->analysis->row_count; row++)
        if (label_key_of(groups, groups->analysis->rows[row].labels))
            return;
    cli_warning("no block has the label '%s'; --group label shows those that there are",
                groups->label_key);
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    if (a->weight.bytes != b->weight.bytes)
        return a->weight.bytes > b->weight.bytes ? -1 : 1;
    return (a->group > b->group) - (a->group < b->group);
}

void ranked_sort(struct ranked *list, size_t count)
{
    if (count > 1)
        qsort(list, count, sizeof *list, compare_ranked);
}

struct ranked *groups_rank(const struct groups *groups, enum measure measure, size_t *count)
{
    struct ranked *list = must_alloc(groups->count, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < groups->count; id++)
        if (groups->items[id].weights[measure].samples > 0)
            list[(*count)++] = (struct ranked){id, groups->items[id].weights[measure]};
    ranked_sort(list, *count);
    return list;
}

const char *groups_noun(const struct groups *groups)
{
    static const char *const nouns[] = {"site", "function", "file", "type", "label", "thread"};
    return nouns[groups->grouping];
}

static char *name_labels(const struct groups *groups, const struct label_set *set)
{
    char *text = NULL;
    for (size_t i = 0; i < set->count; i++) {
        if (!is_shown(groups, &set->labels[i]))
            continue;
        char *longer = must_format("%s%s%s=%s", text ? text : "", text ? " " : "",
                                   set->labels[i].key, set->labels[i].value);
        free(text);
        text = longer;
    }
    return text ? text : must_strdup("<no label>");
}

void groups_print(const struct groups *groups, group_id id, int used_columns)
{
    const struct group *group = &groups->items[id];
    const struct frame *frame = &group->frame;
    const struct row *row = &groups->analysis->rows[group->row];
    char *made = NULL;
    switch (group->grouping) {
    case GROUP_LINE:
        made = frame->line ? must_format("%s:%u", frame->file, frame->line) : NULL;
        view_end_line(used_columns, frame->function, made ? made : frame->file);
        break;
    case GROUP_FUNCTION:
        view_end_line(used_columns, frame->function, frame->file);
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
    }
    free(made);
}

static json_t *labels_json(const struct groups *groups, const struct label_set *set)
{
    json_t *object = json_object();
    for (size_t i = 0; i < set->count; i++) {
        json_t *key = json_text(set->labels[i].key);
        if (is_shown(groups, &set->labels[i]))
            json_object_set_new(object, json_string_value(key), json_text(set->labels[i].value));
        json_decref(key);
    }
    return object;
}

json_t *groups_json(const struct groups *groups, group_id id)
{
    const struct group *group = &groups->items[id];
    const struct frame *frame = &group->frame;
    const struct row *row = &groups->analysis->rows[group->row];
    switch (group->grouping) {
    case GROUP_LINE:
        return must(json_pack("{so so si}", "function", json_text(frame->function), "file",
                              json_text(frame->file), "line", (int)frame->line));
    case GROUP_FUNCTION:
        return must(json_pack("{so so}", "function", json_text(frame->function), "file",
                              json_text(frame->file)));
    case GROUP_FILE:
        return must(json_pack("{so}", "file", json_text(frame->file)));
    case GROUP_TYPE:
        return must(json_pack("{so}", "type", json_text(row->type)));
    case GROUP_LABEL:
        return must(json_pack("{so}", "labels", labels_json(groups, row->labels)));
    default:
        return must(json_pack("{sI sI so}", "pid", (json_int_t)row->thread->pid, "thread",
                              (json_int_t)row->thread->id, "thread_name",
                              json_text(row->thread->name)));
    }
}
