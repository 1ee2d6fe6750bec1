#include "tools/heaps/libgc/libgc.h"

#include "channel/heap_directory.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* libgc hands out whole pages. What blocks leave of one is a free parcel, so that neighbouring
 * pages make one extent. Returns the end of the last page. */
static uint64_t add_run(struct parcels *parcels, const struct libgc_blocks *run, uint64_t last_end)
{
    static const enum parcel_kind kinds[2][2] = {{PARCEL_BLOCK, PARCEL_LEAF},
                                                 {PARCEL_ROOT, PARCEL_ROOT_LEAF}};
    if (run->start != last_end)
        parcels_begin_extent(parcels, run->start, 0);
    for (uint32_t i = 0; i < run->count; i++)
        parcels_append(parcels, run->block_bytes, kinds[run->is_root != 0][run->is_leaf != 0]);
    uint64_t end = run->start + run->count * run->block_bytes;
    if (end % FROZEN_PAGE_BYTES != 0)
        parcels_append(parcels, -end % FROZEN_PAGE_BYTES, PARCEL_FREE);
    return roundup(end, FROZEN_PAGE_BYTES);
}

static bool is_sound(const struct frozen *frozen, const struct libgc_blocks *run, uint64_t last_end)
{
    uint64_t bytes, end;
    return run->start >= last_end && run->start % FROZEN_PAGE_BYTES == 0 && run->count > 0 &&
           run->block_bytes > 0 && run->block_bytes % PARCEL_GRAIN_BYTES == 0 &&
           !__builtin_mul_overflow(run->block_bytes, run->count, &bytes) &&
           !__builtin_add_overflow(run->start, bytes, &end) && frozen_region_at(frozen, end - 1);
}

static bool take_census(struct boehm_heap *heap, struct copy *copy, uint64_t function,
                        struct libgc_listing *census)
{
    const struct frozen *frozen = heap->territory->frozen;
    uint64_t last_end = 0;
    for (const struct region *region = frozen->regions;
         region < frozen->regions + frozen->region_count; region++) {
        for (uint64_t next = MAX(region->span.start, last_end);
             region->is_anonymous && region->is_readable && next < region->span.end;
             next = census->next) {
            census->next = next;
            census->end = region->span.end;
            struct call call = {function, .data = census, .data_bytes = sizeof *census};
            if (!copy_call(copy, &call) || census->next <= next ||
                census->run_count > LIBGC_LISTING_RUNS)
                return false;
            for (size_t i = 0; i < census->run_count; i++) {
                if (!is_sound(frozen, &census->runs[i], last_end))
                    return false;
                last_end = add_run(&heap->parcels, &census->runs[i], last_end);
            }
        }
    }
    return true;
}

/* libgc keeps each range of GC_add_roots() in its data as four words: the start, the end, a link
 * and a flag. Whatever else looks like that only adds roots. */
static void add_registered_roots(struct boehm_heap *heap, uint64_t libgc)
{
    struct frozen *frozen = heap->territory->frozen;
    for (const struct module_data *data = NULL;
         (data = territory_next_data(heap->territory, libgc, data));) {
        for (uint64_t at = data->data.start & -UINT64_C(8); at < data->data.end; at += 8) {
            struct span range = {frozen_word(frozen, at), frozen_word(frozen, at + 8)}, gap;
            uint64_t link = frozen_word(frozen, at + 16);
            unsigned left_bytes;
            if (range.start >= range.end || (link != 0 && !span_holds(data->data, link)) ||
                (uint32_t)frozen_word(frozen, at + 24) != 0 || !frozen_covers(frozen, range) ||
                parcels_find(&heap->parcels, range.start, &left_bytes) != NO_PARCEL ||
                parcels_find(&heap->parcels, range.end - 1, &left_bytes) != NO_PARCEL)
                continue;
            while (spans_next_gap(&heap->territory->known, &range, &gap))
                roots_add(&heap->roots,
                          (struct root_group){ROOT_MAPPING, RANK_MAPPINGS, .span = gap});
        }
    }
}

char *boehm_walk(struct boehm_heap *heap, struct copy *copy, uint64_t function)
{
    struct libgc_listing *census = must_alloc(1, sizeof *census);
    char *problem = NULL;
    if (!take_census(heap, copy, function, census)) {
        problem =
            must_strdup("libgc cannot list its blocks: its heap is corrupted or was changing");
    } else if (heap->parcels.bytes != census->used_bytes) {
        problem = must_format("the heap is corrupted or was changing: a walk finds %" PRIu64
                              " bytes in use, and libgc counts %" PRIu64,
                              heap->parcels.bytes, census->used_bytes);
    } else {
        parcels_index(&heap->parcels);
        roots_add_variables(&heap->roots, heap->territory, &(struct spans){0}, census->libgc);
        add_registered_roots(heap, census->libgc);
        heap->has_hidden_roots = census->has_hidden_roots;
    }
    free(census);
    return problem;
}

void boehm_free(struct boehm_heap *heap)
{
    parcels_free(&heap->parcels);
    roots_free(&heap->roots);
}
