/* Each kind of memory in turn takes its pages from those that are resident. What is left over was
 * not searched for blocks. */
#include "tools/heaps/coverage.h"

#include "tools/heaps/heap.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/unseen_heaps.h"

#include <stdlib.h>
#include <string.h>

/* The functions here keep such a set in order of address. */
static struct spans find_resident(struct target *target)
{
    struct spans resident = {0};
    for (size_t i = 0; i < target->region_count; i++)
        for (struct span rest = target->regions[i].span, piece;
             !target->regions[i].is_shared && target_next_written(target, &rest, &piece);)
            spans_add(&resident, piece);
    return resident;
}

static uint64_t bytes_within(const struct spans *set, struct span span)
{
    uint64_t bytes = 0;
    for (const struct span *it = SPAN_ABOVE(set->items, set->count, span.start);
         it && it < set->items + set->count && it->start < span.end; it++)
        bytes += MIN(it->end, span.end) - MAX(it->start, span.start);
    return bytes;
}

static uint64_t total_bytes(const struct spans *set)
{
    return bytes_within(set, (struct span){0, UINT64_MAX});
}

/* Removes `wanted` from `left`, and returns how many bytes that was. */
static uint64_t take(struct spans *left, struct spans *wanted)
{
    struct spans kept = {0};
    for (size_t i = 0; i < left->count; i++)
        for (struct span rest = left->items[i], gap; spans_next_gap(wanted, &rest, &gap);)
            spans_add(&kept, gap);
    uint64_t bytes = total_bytes(left) - total_bytes(&kept);
    spans_free(left);
    *left = kept;
    return bytes;
}

static void take_heap(struct coverage *coverage, struct spans *left, const struct heap *heap)
{
    const struct block_index *blocks = &heap->blocks;
    struct spans memory = {0};
    spans_add_all(&memory, &heap->own);
    uint64_t free_bytes = 0;
    for (size_t i = 0; i < blocks->extent_count; i++) {
        spans_add(&memory, blocks->extents[i].span);
        for (struct indexed_block block = {0}; block_index_next(&blocks->extents[i], &block);)
            if (blocks->kinds[block.number] == BLOCK_FREE)
                free_bytes += bytes_within(left, block.span);
    }
    coverage->free_bytes += free_bytes;
    coverage->heap_bytes += take(left, &memory) - free_bytes;
    spans_free(&memory);
}

/* gcore writes out pages that were never touched. Outside the heaps, one of zeros is taken for
 * such. */
static void drop_zero_pages(struct spans *left, struct target *target)
{
    static const char zeros[TARGET_PAGE_BYTES];
    struct read_buffer *buffer = read_buffer_create(target);
    struct spans kept = {0};
    for (const struct span *it = left->items; it < left->items + left->count; it++) {
        for (struct span page = {.end = it->start}; page.end < it->end;) {
            page = (struct span){page.end, MIN(it->end, roundup(page.end + 1, TARGET_PAGE_BYTES))};
            if (memcmp(read_buffer_get(buffer, page, it->end), zeros, page.end - page.start) != 0)
                spans_add(&kept, page);
        }
    }
    free(buffer);
    spans_free(left);
    *left = kept;
}

static uint64_t take_data(struct spans *left, const struct process_layout *layout)
{
    const struct modules *modules = layout->target->modules;
    struct spans data = {0};
    spans_add_all(&data, &layout->known);
    spans_add_all(&data, &layout->dead);
    spans_add_all(&data, &layout->support);
    /* A module's span may have other memory in it: V8 maps part of its program beyond its heap. */
    for (size_t i = 0; i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        const struct module *module = modules_at(modules, area->span.start);
        if (module && strcmp(area->name, module->path) == 0)
            spans_add(&data, area->span);
    }
    for (struct span *it = data.items; it < data.items + data.count; it++)
        *it = (struct span){it->start & -(uint64_t)TARGET_PAGE_BYTES,
                            roundup(it->end, TARGET_PAGE_BYTES)};
    uint64_t bytes = take(left, &data);
    spans_free(&data);
    return bytes;
}

/* Takes the name over. */
static void add_part(struct coverage *coverage, char *name, uint64_t bytes)
{
    coverage->unsearched_bytes += bytes;
    for (size_t i = 0; i < coverage->part_count; i++) {
        if (strcmp(coverage->parts[i].name, name) == 0) {
            coverage->parts[i].bytes += bytes;
            free(name);
            return;
        }
    }
    coverage->parts =
        must_realloc(coverage->parts, coverage->part_count + 1, sizeof *coverage->parts);
    coverage->parts[coverage->part_count++] = (struct unsearched_part){name, bytes};
}

static int compare_parts(const void *left, const void *right)
{
    const struct unsearched_part *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: strcmp(a->name, b->name);
}

/* Nothing tells which of the plain mappings are a runtime's, so they are named together. */
static void name_the_rest(struct coverage *coverage, const struct spans *left,
                          struct target *target)
{
    enum { MOST_PARTS = 32 };
    uint64_t plain_bytes = 0;
    for (const struct region *it = target->regions; it < target->regions + target->region_count;
         it++) {
        uint64_t bytes = bytes_within(left, it->span);
        bool has_name = !it->is_anonymous || text_starts_with(it->name, "[anon:");
        if (bytes == 0 || !has_name || coverage->part_count >= MOST_PARTS)
            plain_bytes += bytes;
        else if (it->is_anonymous)
            add_part(coverage, must_format("mappings named %s", it->name), bytes);
        else
            add_part(coverage, must_format("changed pages of %s", basename(it->name)), bytes);
    }
    if (plain_bytes > 0) {
        char *heaps = unseen_heaps_name(target->modules);
        add_part(coverage,
                 heaps ? must_format("%s and other mappings", heaps)
                       : must_strdup("anonymous mappings"),
                 plain_bytes);
        free(heaps);
    }
    SORT(coverage->parts, coverage->part_count, compare_parts);
}

void coverage_measure(struct coverage *coverage, struct heap *heaps, size_t count)
{
    struct process_layout *layout = heaps[0].layout;
    struct spans left = find_resident(layout->target);
    *coverage = (struct coverage){.shared_bytes = layout->target->shared_bytes};
    for (size_t i = 0; i < count; i++)
        if (heaps[i].is_found)
            take_heap(coverage, &left, &heaps[i]);
    if (layout->target->has_untouched_pages)
        drop_zero_pages(&left, layout->target);
    coverage->stack_bytes = take(&left, &layout->stacks);
    coverage->data_bytes = take_data(&left, layout);
    name_the_rest(coverage, &left, layout->target);
    coverage->resident_bytes = coverage->heap_bytes + coverage->free_bytes + coverage->stack_bytes +
                               coverage->data_bytes + coverage->unsearched_bytes;
    spans_free(&left);
}

void coverage_free(struct coverage *coverage)
{
    for (size_t i = 0; i < coverage->part_count; i++)
        free(coverage->parts[i].name);
    free(coverage->parts);
    *coverage = (struct coverage){0};
}
