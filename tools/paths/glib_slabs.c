#include "tools/paths/glib_slabs.h"

#include "tools/support/memory.h"

enum {
    SLICE_GRAIN_BYTES = 16,
    SLICE_SIZES = 63, /* a table has the ring of each multiple of the grain */
    LEAST_SLICES = 8,

    /* A slab is aligned to its size, which is a power of two. Its footer begins this far from the
     * end, and has the first free slice, a count, and the next and previous footers. */
    FOOTER_BYTES = 48,
    FOOTER_NEXT = 16,
    FOOTER_PREVIOUS = 24,
};

struct glib_slab {
    uint32_t block;
    uint64_t start;
    struct slab_layout layout;
    uint32_t votes; /* for `layout.first_entry` */
};

static uint32_t slab_bytes_for(uint32_t slice_bytes)
{
    uint32_t bytes = 1;
    while (bytes < LEAST_SLICES * slice_bytes + FOOTER_BYTES)
        bytes *= 2;
    return bytes;
}

static uint32_t used_block_at(struct heap *heap, uint64_t address, uint64_t least_bytes)
{
    uint32_t block = block_index_find_start(&heap->blocks, address);
    if (block == NO_BLOCK || heap->blocks.kinds[block] != BLOCK_USED)
        return NO_BLOCK;
    uint64_t bytes = block_index_get(&heap->blocks, block).span.end - address;
    return bytes >= least_bytes && bytes < 2 * least_bytes ? block : NO_BLOCK;
}

/* It adds nothing unless `footer` is one. */
static void add_ring(struct glib_slabs *slabs, struct heap *heap, uint64_t footer,
                     uint32_t slice_bytes, size_t most_slices)
{
    struct target *target = heap->layout->target;
    uint32_t slab_bytes = slab_bytes_for(slice_bytes), room = slab_bytes - FOOTER_BYTES;
    for (uint64_t next; footer % slab_bytes == room; footer = next) {
        uint32_t block = used_block_at(heap, footer - room, room + FOOTER_PREVIOUS + WORD_BYTES);
        next = target_word(target, footer + FOOTER_NEXT);
        if (block == NO_BLOCK || map_get(&slabs->by_block, block) ||
            target_word(target, next + FOOTER_PREVIOUS) != footer)
            return;
        struct slab_layout layout = {.footer_entry = room, .slice_bytes = slice_bytes};
        if (slabs->slice_count + room / slice_bytes <= most_slices)
            layout.slice_count = room / slice_bytes;
        slabs->slice_count += layout.slice_count;
        APPEND(slabs->items, slabs->count, slabs->capacity,
               (struct glib_slab){block, footer - room, .layout = layout});
        map_set(&slabs->by_block, block, slabs->count);
    }
}

void glib_slabs_find(struct glib_slabs *slabs, struct heap *heap, size_t most_slices)
{
    struct target *target = heap->layout->target;
    struct module *glib = modules_named(target->modules, "libglib-2.0.so");
    if (!glib && module_symbol(target->modules->program, "g_slice_alloc"))
        glib = target->modules->program;
    for (uint64_t at = 0; glib && process_layout_next_word(heap->layout, glib, &at);) {
        uint64_t table = target_word(target, at);
        if (used_block_at(heap, table, (uint64_t)SLICE_SIZES * WORD_BYTES) == NO_BLOCK)
            continue;
        for (uint64_t i = 0; i < SLICE_SIZES; i++)
            add_ring(slabs, heap, target_word(target, table + i * WORD_BYTES),
                     (i + 1) * SLICE_GRAIN_BYTES, most_slices);
    }
}

/* GLib shifts the slices of each slab by some of the room that is left over, and keeps no note of
 * how much. So the pointers into a slab vote on it, and the majority wins. */
static void vote(struct glib_slab *slab, uint64_t entry)
{
    struct slab_layout *layout = &slab->layout;
    uint32_t shift = entry % layout->slice_bytes;
    if (entry >= layout->footer_entry || shift % SLICE_GRAIN_BYTES != 0 ||
        shift >= layout->footer_entry % layout->slice_bytes)
        return;
    if (slab->votes == 0)
        layout->first_entry = shift;
    slab->votes += shift == layout->first_entry ? 1 : -1;
}

static void take_vote(void *context, const struct reference *reference)
{
    struct glib_slabs *slabs = context;
    size_t number = map_get(&slabs->by_block, reference->target);
    if (number && reference->kind == REFERENCE_PLAIN)
        vote(&slabs->items[number - 1], reference->entry);
}

static void cut(struct glib_slab *slab, struct pools *pools, struct block_types *types)
{
    struct target *target = pools->graph->heap->layout->target;
    uint64_t slice = target_word(target, slab->start + slab->layout.footer_entry);
    if (slice != 0) { /* a free slice decides the vote */
        slab->votes = 0;
        vote(slab, slice - slab->start);
    }
    pools_add_slab(pools, types, slab->block, slab->layout);
    while (slice != 0 && pools_free_slice(pools, slab->block, slice - slab->start))
        slice = target_word(target, slice);
}

void glib_slabs_cut(struct glib_slabs *slabs, struct pools *pools, struct block_types *types)
{
    struct heap_graph *graph = pools->graph;
    if (slabs->count == 0)
        return;
    for (uint32_t block = 0; block < graph->heap->blocks.count; block++)
        heap_graph_visit_block(graph, block, take_vote, slabs);
    for (size_t i = 0; i < graph->heap->roots.count; i++)
        heap_graph_visit_group(graph, &graph->heap->roots.groups[i], take_vote, slabs);
    for (size_t i = 0; i < slabs->count; i++)
        cut(&slabs->items[i], pools, types);
}

void glib_slabs_free(struct glib_slabs *slabs)
{
    free(slabs->items);
    map_free(&slabs->by_block);
}
