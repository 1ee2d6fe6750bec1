#include "tools/paths/heap_summary.h"

#include "tools/paths/heap_search.h"
#include "tools/paths/holder_tree.h"
#include "tools/paths/losses.h"
#include "tools/paths/names/step_text.h"
#include "tools/paths/sampled_blocks.h"
#include "tools/support/memory.h"

#include <string.h>

enum {
    MOST_TYPES = 1024,
    /* A module is worth its debug information if it holds this share of the heap without any. */
    STRIPPED_SHARE = 10,
};

struct summing {
    struct heap_summary *summary;
    struct typed_heap *heap;
    struct holder_tree holders;
    struct block_total *by_type;
    uint64_t *untyped_by_step;
};

/* The first element of an array is a part, but no object of its own. */
static uint32_t counted_type(const struct typed_heap *heap, uint32_t node, uint64_t *objects)
{
    const struct pool_part *part = pools_part(&heap->pools, node);
    const struct graph_node *nodes = heap->graph.nodes;
    const struct block_type *types = heap->block_types.items;
    bool is_element = part && part->field &&
                      types[nodes[part->pool].type].layout.object.type ==
                          types[nodes[node].type].layout.object.type;
    *objects = !is_element;
    return nodes[is_element ? part->pool : node].type;
}

static void sum_nodes(struct summing *sums)
{
    const struct typed_heap *heap = sums->heap;
    size_t blocks = heap->graph.heap->blocks.count;
    struct graph_node last = {.step = TOP_STEP};
    uint32_t row = NO_HOLDER;
    for (uint32_t i = 0; i < blocks + heap->pools.part_count; i++) {
        const struct graph_node *node = &heap->graph.nodes[i];
        if (node->type == NO_BLOCK_TYPE)
            continue;
        /* A part is no block, but the losses count each slice as one. */
        struct block_total own = {node_own_bytes(heap, i), i < blocks || node->rank == 0};
        sums->summary->live.bytes += own.bytes;
        sums->summary->live.blocks += own.blocks;
        uint64_t objects;
        struct block_total *of_type = &sums->by_type[counted_type(heap, i, &objects)];
        of_type->bytes += own.bytes;
        of_type->blocks += objects;
        if (node->rank == 0)
            continue;
        if (node->step != last.step || node->bypassed != last.bypassed)
            row = holder_tree_row(&sums->holders, node->step, node->bypassed);
        last = *node;
        holder_tree_add(&sums->holders, row, own, node->level > EDGE_LOCAL);
        sums->untyped_by_step[node->step] += node->level > EDGE_LOCAL ? own.bytes : 0;
    }
}

static int compare_types(const void *left, const void *right)
{
    const struct summary_type *a = left, *b = right;
    return COMPARE(b->own.bytes, a->own.bytes) ?: strcmp(a->name, b->name);
}

static void list_types(struct summing *sums)
{
    struct block_types *types = &sums->heap->block_types;
    struct summary_type *rows = must_alloc(types->layouts.count, sizeof *rows);
    struct interner names = {0};
    for (uint32_t i = 1; i <= types->layouts.count; i++) {
        if (sums->by_type[i].bytes == 0)
            continue;
        const char *name = block_types_name(types, i);
        struct summary_type *row = &rows[intern(&names, name, strlen(name))];
        row->name = row->name ?: must_strdup(name);
        row->own.bytes += sums->by_type[i].bytes;
        row->own.blocks += sums->by_type[i].blocks;
    }
    SORT(rows, names.count, compare_types);
    for (size_t i = MOST_TYPES; i < names.count; i++) {
        free(rows[i].name);
        rows[i].name = i == MOST_TYPES ? must_strdup("(others)") : NULL;
        rows[MOST_TYPES].own.bytes += i > MOST_TYPES ? rows[i].own.bytes : 0;
        rows[MOST_TYPES].own.blocks += i > MOST_TYPES ? rows[i].own.blocks : 0;
    }
    sums->summary->types = rows;
    sums->summary->type_count = MIN(names.count, MOST_TYPES + 1);
    interner_free(&names);
}

static void find_stripped_module(struct summing *sums)
{
    const struct steps *steps = &sums->heap->steps;
    struct interner paths = {0};
    uint64_t *bytes = must_alloc(steps->keys.count, sizeof *bytes);
    uint64_t most = sums->summary->live.bytes / STRIPPED_SHARE;
    const char *found = NULL;
    for (uint32_t i = 0; i < steps->keys.count; i++) {
        const char *path = steps->items[steps_ancestor(steps, i, 1)].stripped_module;
        uint64_t *sum = path ? &bytes[intern(&paths, path, strlen(path))] : NULL;
        if (sum && (*sum += sums->untyped_by_step[i]) > most) {
            most = *sum;
            found = path;
        }
    }
    sums->summary->stripped_module = found ? must_strdup(found) : NULL;
    interner_free(&paths);
    free(bytes);
}

struct sample_paths {
    struct interner texts;
    struct map by_step;
};

static uint32_t number_of(struct sample_paths *paths, const char *text)
{
    return text ? intern(&paths->texts, text, strlen(text)) : NO_PATH;
}

/* A sampled block is free if the library missed the call, as can happen after an attach. */
static void place_sample(struct summing *sums, struct sample_paths *paths,
                         struct sampled_block *sample)
{
    struct typed_heap *heap = sums->heap;
    uint32_t block = block_index_find(&heap->graph.heap->blocks, sample->address, NULL);
    const struct graph_node *node = block == NO_BLOCK ? NULL : &heap->graph.nodes[block];
    sample->holder = NO_HOLDER;
    sample->loss = NO_LOSS;
    if (!node) {
        sample->path = number_of(paths, "(not in this allocator's heap, so not searched for)");
    } else if (node->type == NO_BLOCK_TYPE) {
        sample->path = number_of(paths, "(freed by a call that was not recorded)");
    } else if (node->rank == 0) {
        sample->loss = node->step;
        sample->path = number_of(paths, sums->summary->losses[node->step].doubt);
    } else {
        if (!map_get(&paths->by_step, node->step)) {
            char *text = step_text_path(&heap->steps, node->step);
            map_set(&paths->by_step, node->step, number_of(paths, text) + 1);
            free(text);
        }
        sample->path = map_get(&paths->by_step, node->step) - 1;
        sample->holder =
            sums->holders.numbers[holder_tree_row(&sums->holders, node->step, node->bypassed)];
    }
}

static void place_samples(struct summing *sums, struct sampled_blocks *samples)
{
    struct sample_paths paths = {0};
    for (size_t i = 0; i < samples->count; i++)
        place_sample(sums, &paths, &samples->items[i]);
    struct heap_summary *summary = sums->summary;
    summary->path_count = paths.texts.count;
    summary->paths = (char **)must_alloc(summary->path_count, sizeof(char *));
    for (size_t i = 0; i < summary->path_count; i++)
        summary->paths[i] = must_strdup(interned_key(&paths.texts, i));
    interner_free(&paths.texts);
    map_free(&paths.by_step);
}

static void sum_up(struct heap_summary *summary, struct typed_heap *heap,
                   struct sampled_blocks *samples)
{
    struct summing sums = {
        .summary = summary,
        .heap = heap,
        .holders.steps = &heap->steps,
        .by_type = must_alloc(heap->block_types.layouts.count + 1, sizeof *sums.by_type),
        .untyped_by_step = must_alloc(heap->steps.keys.count, sizeof *sums.untyped_by_step),
    };
    sum_nodes(&sums);
    holder_tree_finish(&sums.holders, summary);
    list_types(&sums);
    find_stripped_module(&sums);
    if (samples)
        place_samples(&sums, samples);
    holder_tree_free(&sums.holders);
    free(sums.by_type);
    free(sums.untyped_by_step);
}

static void tell(const struct summary_options *options, const char *stage)
{
    if (options->progress)
        options->progress(stage);
}

bool heap_summary_make(struct heap_summary *summary, struct heap *walked,
                       const struct summary_options *options)
{
    *summary = (struct heap_summary){0};
    tell(options, "reading the blocks");
    struct typed_heap *heap = typed_heap_read(walked, options->debuginfod);
    tell(options, "finding their holders");
    heap_search_run(heap);
    tell(options, "adding up");
    losses_find(heap, summary);
    sum_up(summary, heap, options->samples);
    typed_heap_destroy(heap);
    if (target_is_intact(walked->layout->target))
        return true;
    heap_summary_free(summary);
    return false;
}

void heap_summary_free(struct heap_summary *summary)
{
    for (size_t i = 0; i < summary->holder_count; i++)
        free(summary->holders[i].step);
    for (size_t i = 0; i < summary->type_count; i++)
        free(summary->types[i].name);
    for (size_t i = 0; i < summary->loss_count; i++) {
        free(summary->losses[i].head);
        free(summary->losses[i].doubt);
    }
    for (size_t i = 0; i < summary->path_count; i++)
        free(summary->paths[i]);
    free(summary->holders);
    free(summary->types);
    free(summary->losses);
    free((void *)summary->paths);
    free(summary->stripped_module);
    *summary = (struct heap_summary){0};
}
