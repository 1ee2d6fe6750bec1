#include "tools/formats/tagging.h"

#include "tools/analysis/groups.h"
#include "tools/support/memory.h"

#include <stddef.h>
#include <stdlib.h>

/* Every tag that any row has. */
struct tag_list {
    struct interner keys;
    struct tag *tags;
    size_t tag_capacity;
};

/* A process or a thread goes by its numbers, as it does in a filter, and has its latest name. */
static uint32_t number_tag(struct tag_list *found, struct tag tag)
{
    const uint64_t key[] = {tag.kind, tag.pid, tag.id,
                            tag.kind >= TAG_TYPE ? (uintptr_t)tag.name : 0, (uintptr_t)tag.value};
    uint32_t number = intern(&found->keys, key, sizeof key);
    GROW(found->tags, found->tag_capacity, number + 1);
    found->tags[number] = tag;
    return number;
}

/* Returns how many there are. */
static size_t list_tags(struct tag_list *found, const struct row *row,
                        uint32_t numbers[static MOST_TAGS_OF_ROW])
{
    const struct sampled_thread *thread = row->thread;
    size_t count = 0;
    numbers[count++] = number_tag(
        found,
        (struct tag){.kind = TAG_PROCESS, .pid = thread->pid, .name = thread->process->program});
    if (thread->id != 0 || thread->name)
        numbers[count++] = number_tag(
            found, (struct tag){TAG_THREAD, thread->pid, thread->id, thread->name, NULL});
    if (row->type)
        numbers[count++] = number_tag(found, (struct tag){.kind = TAG_TYPE, .name = row->type});
    for (size_t i = 0; i < row->labels->count; i++) {
        const struct memgc_trace_label *label = &row->labels->labels[i];
        numbers[count++] = number_tag(
            found, (struct tag){.kind = TAG_LABEL, .name = label->key, .value = label->value});
    }
    return count;
}

/* The sum of a row's shares of each measure. */
static double share_of(const struct analysis *analysis, const struct row *row)
{
    double share = 0;
    for (int measure = 0; measure <= MEASURE_CPU; measure++)
        if (row->weights[measure].samples > 0)
            share += row->weights[measure].samples / analysis->summary.weights[measure].samples;
    return share;
}

/* A new list of all the tags, the heaviest first. Its `group` members are their numbers. */
static struct ranked *rank_tags(struct tag_list *found, const struct analysis *analysis)
{
    struct ranked *list = NULL;
    size_t capacity = 0;
    for (const struct row *row = analysis->rows; row < analysis->rows + analysis->row_count;
         row++) {
        uint32_t numbers[MOST_TAGS_OF_ROW];
        size_t count = list_tags(found, row, numbers);
        GROW(list, capacity, found->keys.count);
        for (size_t i = 0; i < count; i++) {
            list[numbers[i]].group = numbers[i];
            list[numbers[i]].weight.bytes += share_of(analysis, row);
        }
    }
    ranked_sort(list, found->keys.count, ORDER_BYTES);
    return list;
}

void tagging_make(struct tagging *tagging, const struct analysis *analysis, struct stacks *stacks,
                  size_t limit)
{
    *tagging = (struct tagging){0};
    if (analysis->row_count == 0)
        return;
    struct tag_list found = {0};
    struct ranked *ranking = rank_tags(&found, analysis);
    uint32_t *kept = must_alloc(found.keys.count, sizeof *kept); /* each place plus one, or 0 */
    size_t counts[TAG_KINDS] = {0};
    tagging->tags = must_alloc(TAG_KINDS * limit, sizeof *tagging->tags);
    for (size_t i = 0; i < found.keys.count; i++) {
        const struct tag *tag = &found.tags[ranking[i].group];
        if (counts[tag->kind]++ < limit) {
            tagging->tags[tagging->tag_count++] = *tag;
            kept[ranking[i].group] = tagging->tag_count;
        }
    }
    tagging->tags_left_out = found.keys.count - tagging->tag_count;

    tagging->by_row = must_alloc(analysis->row_count, sizeof *tagging->by_row);
    for (size_t row = 0; row < analysis->row_count; row++) {
        const struct frame *frame = &analysis->stacks.frames[analysis->rows[row].innermost];
        struct origin origin = {
            .innermost = stacks_frame(stacks, frame->function, frame->file, frame->line)};
        uint32_t numbers[MOST_TAGS_OF_ROW];
        size_t count = list_tags(&found, &analysis->rows[row], numbers);
        for (size_t i = 0; i < count; i++)
            if (kept[numbers[i]])
                origin.tags[origin.tag_count++] = kept[numbers[i]] - 1;
        tagging->by_row[row] =
            intern(&tagging->origins, &origin,
                   offsetof(struct origin, tags) + origin.tag_count * sizeof *origin.tags);
    }
    free(kept);
    free(ranking);
    free(found.tags);
    interner_free(&found.keys);
}

void tagging_free(struct tagging *tagging)
{
    free(tagging->tags);
    free(tagging->by_row);
    interner_free(&tagging->origins);
    *tagging = (struct tagging){0};
}
