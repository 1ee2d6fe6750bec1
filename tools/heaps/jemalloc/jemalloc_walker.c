/* Cuts jemalloc's extents into blocks, by the one layout under which all its records agree with
 * each other. A wrong layout can pass on nearly every slab, so no exception is allowed. */
#include "tools/heaps/jemalloc/jemalloc.h"

#include "tools/support/memory.h"

#include <stdlib.h>

/* In a record's bits, the state is followed by the size class and by the count of free slots. */
enum { RECORD_IS_SLAB = 1 << 12, CLASS_BITS = 8, FREE_COUNT_BITS = 10, STATE_ACTIVE = 0 };

static const struct layout {
    unsigned state_shift, class_shift;
    unsigned quantum_bytes; /* between small sizes; Redis builds its own copy with 8 */
    unsigned class_count;
} layouts[] = {
    {17, 20, 16, 232}, /* 5.3 */
    {17, 20, 8, 235},
    {16, 18, 16, 232}, /* 5.2 */
    {16, 18, 8, 235},
};

static unsigned bit_field(const struct jemalloc_extent *extent, unsigned shift, unsigned width)
{
    return extent->record.bits >> shift & ((1U << width) - 1);
}

static unsigned class_of(const struct layout *layout, const struct jemalloc_extent *extent)
{
    return bit_field(extent, layout->class_shift, CLASS_BITS);
}

/* An extent that is being handed out or purged is active, but has no class. */
static bool is_in_use(const struct layout *layout, const struct jemalloc_extent *extent)
{
    unsigned state_bits = layout->class_shift - layout->state_shift;
    return bit_field(extent, layout->state_shift, state_bits) == STATE_ACTIVE &&
           class_of(layout, extent) != layout->class_count;
}

/* The sizes are 8, the first multiples of the quantum, and then four to each doubling. */
static uint64_t class_bytes(const struct layout *layout, unsigned size_class)
{
    if (size_class == 0)
        return WORD_BYTES;
    unsigned rank = size_class - (layout->quantum_bytes > WORD_BYTES);
    uint64_t quantum = layout->quantum_bytes;
    return rank < 4 ? quantum * (rank + 1) : quantum * (rank % 4 + 5) << (rank / 4 - 1);
}

static bool is_free_slot(const struct jemalloc_extent *slab, uint64_t slot)
{
    return slab->record.free_slots[slot / 64] >> slot % 64 & 1;
}

/* A slab is the fewest pages that its blocks fill exactly. */
static bool is_sound_slab(const struct layout *layout, const struct jemalloc_extent *slab)
{
    uint64_t bytes = class_bytes(layout, slab->size_class), free_count = 0;
    uint64_t count = TARGET_PAGE_BYTES / MIN(bytes & -bytes, TARGET_PAGE_BYTES);
    for (uint64_t slot = 0; slot < count; slot++)
        free_count += is_free_slot(slab, slot);
    return bytes < JEMALLOC_LEAST_LARGE_BYTES &&
           slab->span.end - slab->span.start == count * bytes &&
           free_count == bit_field(slab, layout->class_shift + CLASS_BITS, FREE_COUNT_BITS);
}

/* An extent may have a page to spare. From 5.3.1 a block need not fill its class. */
static uint64_t large_bytes(const struct layout *layout, const struct jemalloc_extent *extent)
{
    uint64_t room = (extent->span.end - extent->record.address) & -(uint64_t)TARGET_PAGE_BYTES;
    return MIN(room, class_bytes(layout, extent->size_class));
}

/* The profiler gives a small block that it samples an extent of its own. */
static bool is_sound_large(const struct layout *layout, const struct jemalloc_extent *extent)
{
    uint64_t bytes = MAX(class_bytes(layout, extent->size_class), JEMALLOC_LEAST_LARGE_BYTES);
    uint64_t less = extent->size_class ? class_bytes(layout, extent->size_class - 1) : 0;
    return extent->record.address % WORD_BYTES == 0 && large_bytes(layout, extent) > less &&
           extent->span.end - extent->span.start <= bytes + TARGET_PAGE_BYTES;
}

static bool is_sound(const struct layout *layout, const struct jemalloc_extent *extent)
{
    return extent->has_last_page && extent->size_class < layout->class_count &&
           extent->size_class == class_of(layout, extent) &&
           extent->is_slab == ((extent->record.bits & RECORD_IS_SLAB) != 0) &&
           (extent->is_slab ? is_sound_slab(layout, extent) : is_sound_large(layout, extent));
}

/* Returns whether some are in use, and all of those are sound. */
static bool fits(const struct layout *layout, const struct jemalloc_extents *extents)
{
    uint64_t end = 0;
    for (size_t i = 0; i < extents->count; i++) {
        const struct jemalloc_extent *extent = &extents->items[i];
        if (!is_in_use(layout, extent))
            continue;
        if (extent->span.start < end || !is_sound(layout, extent))
            return false;
        end = extent->span.end;
    }
    return end != 0;
}

static const struct layout *choose_layout(const struct jemalloc_extents *extents)
{
    for (const struct layout *it = layouts; it < layouts + LENGTH_OF(layouts); it++)
        if (fits(it, extents))
            return it;
    return NULL;
}

/* Either every large block has a page to spare, in which it may begin anywhere, or none has. */
static bool has_spare_pages(const struct layout *layout, const struct jemalloc_extents *extents)
{
    for (size_t i = 0; i < extents->count; i++)
        if (is_in_use(layout, &extents->items[i]) &&
            extents->items[i].record.address != extents->items[i].span.start)
            return true;
    return false;
}

static void add_blocks(struct block_index *blocks, const struct layout *layout,
                       const struct jemalloc_extent *extent, bool has_spare_page)
{
    if (!extent->is_slab) {
        uint64_t bytes = large_bytes(layout, extent);
        if (has_spare_page && bytes > JEMALLOC_LEAST_LARGE_BYTES)
            bytes = MIN(bytes, extent->span.end - extent->span.start - TARGET_PAGE_BYTES);
        block_index_begin_extent(blocks, extent->record.address, 0);
        block_index_append(blocks, bytes, BLOCK_USED);
        return;
    }
    uint64_t bytes = class_bytes(layout, extent->size_class);
    block_index_begin_extent(blocks, extent->span.start, 0);
    for (uint64_t slot = 0; slot < (extent->span.end - extent->span.start) / bytes; slot++)
        block_index_append(blocks, bytes, is_free_slot(extent, slot) ? BLOCK_FREE : BLOCK_USED);
}

static char *walk_map(struct jemalloc_heap *jemalloc, struct heap *heap, uint64_t map)
{
    struct jemalloc_extents extents = {0};
    jemalloc_list_extents(jemalloc, map, &extents);
    const struct layout *layout = choose_layout(&extents);
    bool has_spare_page = layout && has_spare_pages(layout, &extents);
    for (size_t i = 0; layout && i < extents.count; i++) {
        const struct jemalloc_extent *extent = &extents.items[i];
        if (is_in_use(layout, extent))
            add_blocks(&heap->blocks, layout, extent, has_spare_page);
        if (extent->has_last_page)
            spans_add(&heap->own, extent->span);
    }
    free(extents.items);
    if (!layout)
        return must_strdup("jemalloc's records do not agree: the heap is corrupted or was "
                           "changing, or this build of jemalloc lays it out in a new way");
    heap_note_walked(heap, map);
    return NULL;
}

static uint64_t large_block_of(const void *context, uint64_t word)
{
    const struct jemalloc_heap *jemalloc = context;
    struct target *target = jemalloc->layout->target;
    return jemalloc_is_metadata(jemalloc, word) && !(target_word(target, word) & RECORD_IS_SLAB)
               ? target_word(target, word + offsetof(struct jemalloc_record, address))
               : 0;
}

static char *walk(struct heap *heap)
{
    struct jemalloc_heap jemalloc = {.layout = heap->layout};
    jemalloc_find(&jemalloc);
    spans_add_all(&heap->own, &jemalloc.metadata);
    char *problem = NULL;
    for (size_t i = 0; !problem && i < jemalloc.map_count; i++)
        problem = walk_map(&jemalloc, heap, jemalloc.maps[i]);
    block_index_finish(&heap->blocks);
    problem = problem ?: jemalloc_empty_caches(&jemalloc, heap);
    if (!problem)
        heap_keep_changing_blocks(heap, large_block_of, &jemalloc);
    jemalloc_free(&jemalloc);
    return problem;
}

static bool is_present(const struct heap *heap)
{
    struct jemalloc_heap jemalloc = {.layout = heap->layout};
    bool is_found = jemalloc_find(&jemalloc);
    jemalloc_free(&jemalloc);
    return is_found;
}

const struct heap_walker jemalloc_walker = {
    .name = "jemalloc",
    .allocator = ALLOCATOR_MALLOC,
    .grain_bytes = 8,
    .is_present = is_present,
    .walk = walk,
};
