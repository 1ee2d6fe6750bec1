/* Finds the blocks of libgc's heap, and the roots that the program has registered with it.
 *
 * libgc's structures change with its version and its build, so a function of memgc's library asks
 * libgc itself. The answer is checked against libgc's own total. */
#include "tools/heaps/heap.h"

#include "channel/heap_directory.h"
#include "tools/support/memory.h"
#include "tools/target/remote_call.h"

#include <stdlib.h>

enum { GRAIN_BYTES = 16 };

/* libgc hands out whole pages. The unused end of one is added as a free block, so that neighbouring
 * pages make one extent. Returns the end of the last page. */
static uint64_t add_run(struct block_index *blocks, const struct libgc_blocks *run,
                        uint64_t last_end)
{
    static const enum block_kind kinds[2][2] = {{BLOCK_USED, BLOCK_LEAF},
                                                {BLOCK_ROOT, BLOCK_ROOT_LEAF}};
    if (run->start != last_end)
        block_index_begin_extent(blocks, run->start, 0);
    for (uint32_t i = 0; i < run->count; i++)
        block_index_append(blocks, run->block_bytes, kinds[run->is_root != 0][run->is_leaf != 0]);
    uint64_t end = run->start + run->count * run->block_bytes;
    if (end % TARGET_PAGE_BYTES != 0)
        block_index_append(blocks, -end % TARGET_PAGE_BYTES, BLOCK_FREE);
    return roundup(end, TARGET_PAGE_BYTES);
}

static bool is_sound(const struct target *target, const struct libgc_blocks *run, uint64_t last_end)
{
    uint64_t bytes, end;
    return run->start >= last_end && run->start % TARGET_PAGE_BYTES == 0 && run->count > 0 &&
           run->block_bytes > 0 && run->block_bytes % GRAIN_BYTES == 0 &&
           !__builtin_mul_overflow(run->block_bytes, run->count, &bytes) &&
           !__builtin_add_overflow(run->start, bytes, &end) && target_region_at(target, end - 1);
}

static bool list_blocks(struct heap *heap, struct libgc_listing *listing)
{
    struct target *target = heap->layout->target;
    uint64_t last_end = 0;
    for (const struct region *region = target->regions;
         region < target->regions + target->region_count; region++) {
        for (uint64_t next = MAX(region->span.start, last_end);
             region->is_anonymous && region->is_readable && next < region->span.end;
             next = listing->next) {
            listing->next = next;
            listing->end = region->span.end;
            struct remote_call call = {heap->function, .data = listing,
                                       .data_bytes = sizeof *listing};
            if (!target_call(target, &call) || listing->next <= next ||
                listing->run_count > LIBGC_LISTING_RUNS)
                return false;
            for (size_t i = 0; i < listing->run_count; i++) {
                if (!is_sound(target, &listing->runs[i], last_end))
                    return false;
                last_end = add_run(&heap->blocks, &listing->runs[i], last_end);
            }
        }
    }
    return true;
}

/* libgc keeps each range of GC_add_roots() in its data as four words: the start, the end, a link
 * and a flag. Whatever else looks like that only adds roots. */
static void add_registered_roots(struct heap *heap, const struct module *libgc)
{
    struct target *target = heap->layout->target;
    const struct data_segment *data;
    for (uint64_t at = 0; (data = process_layout_next_word(heap->layout, libgc, &at));) {
        struct span range = {target_word(target, at), target_word(target, at + 8)}, gap;
        uint64_t link = target_word(target, at + 16);
        if (range.start >= range.end || (link != 0 && !span_holds(data->span, link)) ||
            (uint32_t)target_word(target, at + 24) != 0 || !target_covers(target, range) ||
            block_index_find(&heap->blocks, range.start, NULL) != NO_BLOCK ||
            block_index_find(&heap->blocks, range.end - 1, NULL) != NO_BLOCK)
            continue;
        while (spans_next_gap(&heap->layout->known, &range, &gap))
            root_set_add(&heap->roots,
                         (struct root_group){ROOT_MAPPING, RANK_MAPPINGS, .span = gap});
    }
}

static char *walk(struct heap *heap)
{
    struct libgc_listing *listing = must_alloc(1, sizeof *listing);
    char *problem =
        list_blocks(heap, listing)
            ? heap_compare_total("bytes in use", heap->blocks.bytes, "libgc", listing->used_bytes)
            : must_strdup("libgc cannot list its blocks: its heap is corrupted or was changing");
    if (!problem) {
        const struct module *libgc = modules_at(heap->layout->target->modules, listing->libgc);
        block_index_finish(&heap->blocks);
        root_set_add_variables(&heap->roots, heap->layout, &heap->own, libgc);
        add_registered_roots(heap, libgc);
        if (listing->has_hidden_roots)
            heap->unreached_path = "(garbage, or held by a root that the program marks by itself)";
    }
    free(listing);
    return problem;
}

static bool is_present(const struct heap *heap)
{
    return heap->function != 0;
}

const struct heap_walker libgc_walker = {
    .name = "libgc",
    .allocator = ALLOCATOR_BOEHM,
    .grain_bytes = GRAIN_BYTES,
    .is_present = is_present,
    .walk = walk,
    .adds_roots = true,
};
