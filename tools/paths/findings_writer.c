#include "tools/paths/findings_writer.h"

#include "tools/paths/findings.h"
#include "tools/paths/names/path_names.h"
#include "tools/paths/path_builder.h"
#include "tools/support/memory.h"

#include <stdio.h>
#include <string.h>

/* In the place of a shape. A sampled block is free if the library missed the call, as can happen
 * after an attach. It is foreign if it lies outside the heap that was walked. */
#define SHAPE_UNREACHED UINT32_MAX
#define SHAPE_FREED (UINT32_MAX - 1)
#define SHAPE_FOREIGN (UINT32_MAX - 2)

static void write_finding(enum finding_kind kind, uint64_t subject, const char *text)
{
    findings_put(stdout, &(struct search_finding){kind, subject, .text = text});
}

static void write_tally(struct memgc_trace_tally tally)
{
    findings_put(stdout, &(struct search_finding){FINDING_TALLY, .tally = tally});
}

static void write_bytes(enum memgc_trace_tally_kind kind, const char *name, uint64_t bytes)
{
    write_tally((struct memgc_trace_tally){kind, name, .bytes = bytes});
}

void findings_write_process(pid_t pid, const char *program)
{
    write_finding(FINDING_PROCESS, pid, program);
}

void findings_write_coverage(const struct coverage *coverage)
{
    write_bytes(MEMGC_TRACE_TALLY_RESIDENT, NULL, coverage->resident_bytes);
    write_bytes(MEMGC_TRACE_TALLY_HEAPS, NULL, coverage->heap_bytes);
    write_bytes(MEMGC_TRACE_TALLY_FREE, NULL, coverage->free_bytes);
    write_bytes(MEMGC_TRACE_TALLY_STACKS, NULL, coverage->stack_bytes);
    write_bytes(MEMGC_TRACE_TALLY_DATA, NULL, coverage->data_bytes);
    write_bytes(MEMGC_TRACE_TALLY_UNSEARCHED, NULL, coverage->unsearched_bytes);
    for (size_t i = 0; i < coverage->part_count; i++)
        write_bytes(MEMGC_TRACE_TALLY_UNSEARCHED_PART, coverage->parts[i].name,
                    coverage->parts[i].bytes);
}

void findings_write_empty(enum allocator allocator)
{
    write_finding(FINDING_BEGIN, allocator, NULL);
    write_finding(FINDING_END, allocator, NULL);
}

void findings_write_refusal(enum allocator allocator, const char *reason)
{
    write_finding(FINDING_REFUSAL, allocator, reason);
}

static void find_shapes(struct sampled_blocks *samples, struct heap_search *search,
                        struct path_names *names)
{
    struct sampled_block *end = samples->items + samples->count;
    struct path_builder *builder = path_builder_create(search);
    for (struct sampled_block *sample = samples->items; sample < end; sample++) {
        uint32_t block = block_index_find(search->blocks, sample->address, NULL);
        if (block == NO_BLOCK) {
            sample->shape = SHAPE_FOREIGN;
        } else if (!(search->marks[block] & MARK_REACHED)) {
            sample->shape =
                search->blocks->kinds[block] == BLOCK_FREE ? SHAPE_FREED : SHAPE_UNREACHED;
        } else {
            struct heap_chain chain;
            path_builder_chain(builder, block, &chain);
            sample->shape = path_names_add(names, &chain);
        }
    }
    path_builder_destroy(builder);
}

static int compare_shapes(const void *left, const void *right)
{
    const struct sampled_block *a = left, *b = right;
    return COMPARE(a->shape, b->shape) ?: COMPARE(a->token, b->token);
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

static void write_samples(struct sampled_blocks *samples, const struct heap *heap,
                          struct path_names *names)
{
    struct sampled_block *items = samples->items;
    SORT(items, samples->count, compare_shapes);
    for (size_t i = 0; i < samples->count; i++) {
        bool is_new = i == 0 || items[i].shape != items[i - 1].shape;
        if (items[i].shape == SHAPE_UNREACHED && !heap->unreached_path)
            write_finding(FINDING_UNREACHABLE, items[i].token, NULL);
        else
            write_finding(FINDING_PATH, items[i].token,
                          is_new ? text_of(heap, names, items[i].shape) : NULL);
    }
}

bool findings_write_snapshot(enum allocator allocator, struct heap *heap,
                             struct sampled_blocks *samples, bool debuginfod)
{
    struct target *target = heap->layout->target;
    struct heap_search search = {.target = target, .blocks = &heap->blocks, .roots = &heap->roots};
    heap_search_run(&search);
    struct path_names *names = path_names_create(target, debuginfod);
    if (target_is_intact(target))
        find_shapes(samples, &search, names);
    bool is_intact = target_is_intact(target);
    if (is_intact) {
        write_finding(FINDING_BEGIN, allocator, NULL);
        write_samples(samples, heap, names);
        write_finding(FINDING_END, allocator, NULL);
    }
    path_names_destroy(names);
    heap_search_free(&search);
    return is_intact;
}
