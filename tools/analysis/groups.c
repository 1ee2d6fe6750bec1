#include "tools/analysis/groups.h"

#include "tools/support/memory.h"

#include <stdlib.h>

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
    if (id == groups->count)
        APPEND(groups->items, groups->count, groups->capacity, *group);
    return id;
}

group_id groups_of_frame(struct groups *groups, frame_id id)
{
    GROW(groups->by_frame, groups->frame_capacity, id + 1);
    if (groups->by_frame[id])
        return groups->by_frame[id] - 1;

    const struct group group = {
        .grouping = grouping_is_by_frame(groups->grouping) ? groups->grouping : GROUP_LINE,
        .frame = groups->analysis->stacks.frames[id],
        .frame_id = id,
    };
    /* A function goes by its name alone, so that builds in different folders can be compared. */
    group_id found =
        find_group(groups, &group, group.grouping == GROUP_FILE ? NULL : group.frame.function,
                   group.grouping == GROUP_FUNCTION ? NULL : group.frame.file,
                   group.grouping == GROUP_LINE ? group.frame.line : 0);
    groups->by_frame[id] = found + 1;
    return found;
}

static const void *label_key_of(const struct groups *groups, const struct label_set *set)
{
    if (!groups->label_key)
        return set;
    for (size_t i = 0; i < set->count; i++)
        if (groups_use_label(groups, &set->labels[i]))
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
    case GROUP_PROCESS:
        return find_group(groups, &group, row->thread->process, NULL, 0);
    default:
        return groups_of_frame(groups, groups->analysis->stacks.nodes[row->stack].frame);
    }
}

group_id groups_of_row(struct groups *groups, uint32_t row)
{
    GROW(groups->by_row, groups->row_capacity, row + 1);
    if (!groups->by_row[row])
        groups->by_row[row] = classify(groups, row) + 1;
    return groups->by_row[row] - 1;
}

static void vote_for_hint(const struct groups *groups, struct group *group, const struct row *row)
{
    const struct frame *site = stacks_innermost(&groups->analysis->stacks, row->stack);
    enum measure measure = groups->hint_kind == HINT_OF_CPU ? MEASURE_CPU : MEASURE_ALLOCATED;
    hint_vote(&group->hint, site->hints[groups->hint_kind].via, row->weights[measure].bytes);
}

const char *groups_via(const struct groups *groups, group_id id)
{
    const struct group *group = &groups->items[id];
    if (group->grouping == GROUP_LINE)
        return groups->analysis->stacks.frames[group->frame_id].hints[groups->hint_kind].via;
    return group->grouping == GROUP_FUNCTION ? group->hint.via : NULL;
}

void groups_add_up(struct groups *groups)
{
    for (size_t id = 0; id < groups->count; id++) {
        memset(groups->items[id].weights, 0, sizeof groups->items[id].weights);
        groups->items[id].hint = (struct hint){0};
    }
    for (uint32_t row = 0; row < groups->analysis->row_count; row++) {
        group_id id = groups_of_row(groups, row);
        vote_for_hint(groups, &groups->items[id], &groups->analysis->rows[row]);
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            weight_add(&groups->items[id].weights[measure],
                       &groups->analysis->rows[row].weights[measure]);
    }
}

bool groups_lack_label_key(const struct groups *groups)
{
    if (groups->grouping != GROUP_LABEL || !groups->label_key)
        return false;
    for (size_t row = 0; row < groups->analysis->row_count; row++)
        if (label_key_of(groups, groups->analysis->rows[row].labels))
            return false;
    return true;
}

static int compare_ranked(const void *left, const void *right, void *order)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    double first = order_amount(*(const enum order *)order, &a->weight);
    double second = order_amount(*(const enum order *)order, &b->weight);
    return COMPARE(second, first) ?: COMPARE(a->group, b->group);
}

void ranked_sort(struct ranked *list, size_t count, enum order order)
{
    if (count > 1)
        qsort_r(list, count, sizeof *list, compare_ranked, &order);
}

struct ranked *groups_rank(const struct groups *groups, enum measure measure, size_t *count)
{
    struct ranked *list = must_alloc(groups->count, sizeof *list);
    *count = 0;
    for (group_id id = 0; id < groups->count; id++)
        if (groups->items[id].weights[measure].samples > 0)
            list[(*count)++] = (struct ranked){id, groups->items[id].weights[measure]};
    ranked_sort(list, *count, groups->order);
    return list;
}

struct ranked *groups_rank_program_cpu(const struct groups *groups, size_t *count)
{
    struct ranked *list = groups_rank(groups, MEASURE_CPU, count);
    for (size_t i = 0; i < *count; i++)
        weight_subtract(&list[i].weight, &groups->items[list[i].group].weights[MEASURE_COLLECTOR]);
    ranked_sort(list, *count, ORDER_BYTES);
    while (*count > 0 && list[*count - 1].weight.samples == 0)
        --*count;
    return list;
}
