#include "tools/paths/heap_summary.h"

#include "tools/paths/names/path_names.h"
#include "tools/paths/path_builder.h"
#include "tools/paths/sampled_blocks.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"

#include <string.h>

/* In the place of a shape. */
#define SHAPE_UNREACHED UINT32_MAX
#define SHAPE_FREED (UINT32_MAX - 1)
#define SHAPE_FOREIGN (UINT32_MAX - 2)

static void find_shapes(struct sampled_blocks *samples, struct heap_search *search,
                        struct path_names *names)
{
    struct path_builder *builder = path_builder_create(search);
    for (size_t i = 0; i < samples->count; i++) {
        struct sampled_block *sample = &samples->items[i];
        uint32_t block = block_index_find(search->blocks, sample->address, NULL);
        if (block == NO_BLOCK) {
            sample->path = SHAPE_FOREIGN;
        } else if (!(search->marks[block] & MARK_REACHED)) {
            sample->path =
                search->blocks->kinds[block] == BLOCK_FREE ? SHAPE_FREED : SHAPE_UNREACHED;
        } else {
            struct heap_chain chain;
            path_builder_chain(builder, block, &chain);
            sample->path = path_names_add(names, &chain);
        }
    }
    path_builder_destroy(builder);
}

static const char *text_of(const struct heap *heap, struct path_names *names, uint32_t shape)
{
    switch (shape) {
    case SHAPE_UNREACHED:
        return heap->unreached_path;
    case SHAPE_FREED:
        return "(freed by a call that was not recorded)";
    case SHAPE_FOREIGN:
        return "(not in this allocator's heap, so not searched for)";
    default:
        return path_names_text(names, shape);
    }
}

static void name_samples(struct heap_summary *summary, struct sampled_blocks *samples,
                         const struct heap *heap, struct path_names *names)
{
    struct interner texts = {0};
    for (size_t i = 0; i < samples->count; i++) {
        struct sampled_block *sample = &samples->items[i];
        const char *text = text_of(heap, names, sample->path);
        sample->path = text ? intern(&texts, text, strlen(text)) : NO_PATH;
        sample->holder = NO_HOLDER;
        sample->loss = NO_LOSS;
    }
    summary->paths = must_alloc(texts.count, sizeof(char *));
    for (; summary->path_count < texts.count; summary->path_count++)
        summary->paths[summary->path_count] =
            must_strdup(interned_key(&texts, summary->path_count));
    interner_free(&texts);
}

static void count_blocks(struct heap_summary *summary, const struct heap_search *search)
{
    const struct block_index *blocks = search->blocks;
    for (size_t i = 0; i < blocks->extent_count; i++) {
        for (struct indexed_block block = {0}; block_index_next(&blocks->extents[i], &block);) {
            uint64_t is_live = blocks->kinds[block.number] != BLOCK_FREE;
            uint64_t is_lost = is_live && !(search->marks[block.number] & MARK_REACHED);
            summary->live.blocks += is_live;
            summary->live.bytes += is_live * (block.span.end - block.span.start);
            summary->lost.blocks += is_lost;
            summary->lost.bytes += is_lost * (block.span.end - block.span.start);
        }
    }
}

bool heap_summary_make(struct heap_summary *summary, struct heap *heap,
                       const struct summary_options *options)
{
    *summary = (struct heap_summary){0};
    struct target *target = heap->layout->target;
    struct heap_search search = {.target = target, .blocks = &heap->blocks, .roots = &heap->roots};
    heap_search_run(&search);
    count_blocks(summary, &search);
    struct path_names *names = path_names_create(target, options->debuginfod);
    if (options->samples && target_is_intact(target)) {
        find_shapes(options->samples, &search, names);
        name_samples(summary, options->samples, heap, names);
    }
    path_names_destroy(names);
    heap_search_free(&search);
    if (target_is_intact(target))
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
