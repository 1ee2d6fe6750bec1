#include "tools/heaps/block_index.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Of 64 grains. */
struct block_marks {
    uint64_t starts;
    uint32_t before; /* how many index of the extent begin earlier */
};

struct extent_place {
    struct span span;
    const struct heap_extent *extent;
};

static uint64_t grain_of(const struct heap_extent *extent, uint64_t address)
{
    return (address - extent->span.start) >> extent->grain_bits;
}

static uint64_t address_of(const struct heap_extent *extent, uint64_t grain)
{
    return extent->span.start + (grain << extent->grain_bits);
}

static size_t mark_count(const struct heap_extent *extent)
{
    return howmany(grain_of(extent, extent->span.end), 64);
}

void block_index_begin_extent(struct block_index *index, uint64_t start, uint32_t tail_bytes)
{
    APPEND(index->extents, index->extent_count, index->extent_capacity,
           (struct heap_extent){
               .span = {start, start},
               .first_block = index->count,
               .tail_bytes = tail_bytes,
               .grain_bits = __builtin_ctz(index->grain_bytes),
           });
}

void block_index_append(struct block_index *index, uint64_t bytes, enum block_kind kind)
{
    if (index->count == MOST_BLOCKS)
        memory_exhausted("the heap has too many blocks");
    struct heap_extent *extent = &index->extents[index->extent_count - 1];
    if (extent->block_count++ > 0) {
        uint64_t grain = grain_of(extent, extent->span.end);
        GROW(extent->marks, extent->mark_capacity, grain / 64 + 1);
        extent->marks[0].starts |= 1;
        extent->marks[grain / 64].starts |= UINT64_C(1) << grain % 64;
    }
    extent->span.end += bytes;
    APPEND(index->kinds, index->count, index->kind_capacity, kind);
    index->bytes += bytes;
}

static void count_marks(struct heap_extent *extent)
{
    size_t count = mark_count(extent);
    GROW(extent->marks, extent->mark_capacity, count);
    extent->marks = must_realloc(extent->marks, count, sizeof *extent->marks);
    extent->mark_capacity = count;
    for (size_t i = 1; i < count; i++)
        extent->marks[i].before =
            extent->marks[i - 1].before + __builtin_popcountll(extent->marks[i - 1].starts);
}

void block_index_finish(struct block_index *index)
{
    size_t count = index->extent_count;
    index->by_address = must_realloc(index->by_address, count + 1, sizeof *index->by_address);
    for (size_t i = 0; i < count; i++) {
        index->by_address[i] = (struct extent_place){index->extents[i].span, &index->extents[i]};
        if (index->extents[i].marks)
            count_marks(&index->extents[i]);
    }
    SORT(index->by_address, count, span_compare);
    index->last_found = index->extents;
    if (count > 0)
        index->bounds =
            (struct span){index->by_address[0].span.start, index->by_address[count - 1].span.end};
}

static inline const struct heap_extent *extent_at(struct block_index *index, uint64_t address)
{
    if (!span_holds(index->bounds, address))
        return NULL;
    if (span_holds(index->last_found->span, address))
        return index->last_found;
    const struct extent_place *place = SPAN_FIND(index->by_address, index->extent_count, address);
    return place ? index->last_found = place->extent : NULL;
}

/* For an address in the extent, or at its end. */
static inline bool is_boundary(const struct heap_extent *extent, uint64_t address)
{
    uint64_t grain = grain_of(extent, address);
    return address == extent->span.start || address == extent->span.end ||
           (extent->marks && extent->marks[grain / 64].starts >> grain % 64 & 1);
}

static inline enum block_part part_at(const struct heap_extent *extent, uint64_t address)
{
    uint64_t grain_bytes = UINT64_C(1) << extent->grain_bits;
    uint64_t left = grain_bytes - (address & (grain_bytes - 1)); /* to the next grain */
    if (left > extent->tail_bytes + 8 || !is_boundary(extent, address + left))
        return PART_BODY;
    if (left <= extent->tail_bytes)
        return PART_TAIL;
    return left == grain_bytes && is_boundary(extent, address) ? PART_BODY : PART_LAST_WORD;
}

uint32_t block_index_find(struct block_index *index, uint64_t address, enum block_part *part)
{
    const struct heap_extent *extent = extent_at(index, address);
    if (!extent)
        return NO_BLOCK;
    if (part)
        *part = part_at(extent, address);
    if (!extent->marks)
        return extent->first_block;
    uint64_t grain = grain_of(extent, address);
    const struct block_marks *marks = &extent->marks[grain / 64];
    return extent->first_block + marks->before +
           __builtin_popcountll(marks->starts << (63 - grain % 64)) - 1;
}

void block_index_prefetch(const struct block_index *index, uint64_t address)
{
    const struct heap_extent *extent = index->last_found;
    if (extent->marks && span_holds(extent->span, address))
        __builtin_prefetch(&extent->marks[grain_of(extent, address) / 64]);
}

uint32_t block_index_find_start(struct block_index *index, uint64_t address)
{
    const struct heap_extent *extent = extent_at(index, address);
    if (!extent || (address & (index->grain_bytes - 1)) != 0 || !is_boundary(extent, address))
        return NO_BLOCK;
    return block_index_find(index, address, NULL);
}

/* Where the extent's block of this rank begins. */
static uint64_t start_of(const struct heap_extent *extent, uint32_t rank)
{
    if (rank == 0 || rank == extent->block_count || !extent->marks)
        return rank == 0 ? extent->span.start : extent->span.end;
    size_t low = 0;
    for (size_t high = mark_count(extent); high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (extent->marks[middle].before <= rank)
            low = middle;
        else
            high = middle;
    }
    uint64_t starts = extent->marks[low].starts;
    for (uint32_t i = extent->marks[low].before; i < rank; i++)
        starts &= starts - 1;
    return address_of(extent, low * 64 + __builtin_ctzll(starts));
}

uint64_t block_index_entry(struct block_index *index, uint64_t address)
{
    const struct heap_extent *extent = extent_at(index, address);
    if (!extent->marks)
        return address - extent->span.start;
    uint64_t grain = grain_of(extent, address);
    const struct block_marks *marks = &extent->marks[grain / 64];
    uint64_t earlier = marks->starts << (63 - grain % 64);
    if (earlier)
        return address - address_of(extent, grain - __builtin_clzll(earlier));
    if (marks[-1].starts)
        return address -
               address_of(extent, grain / 64 * 64 - 1 - __builtin_clzll(marks[-1].starts));
    return address - start_of(extent, marks->before - 1);
}

/* Most blocks end within a word or two of marks. Only the others are worth a binary search. */
static inline struct indexed_block block_at(const struct heap_extent *extent, uint32_t number,
                                            uint64_t start)
{
    uint64_t grain = grain_of(extent, start) + 1, later = 0;
    size_t near = extent->marks ? MIN(grain / 64 + 2, mark_count(extent)) : 0;
    while (grain / 64 < near && !(later = extent->marks[grain / 64].starts >> grain % 64))
        grain += 64 - grain % 64;
    uint64_t end = later ? address_of(extent, grain + __builtin_ctzll(later))
                         : start_of(extent, number - extent->first_block + 1);
    return (struct indexed_block){number, {start, end - extent->tail_bytes}};
}

struct indexed_block block_index_get(const struct block_index *index, uint32_t number)
{
    size_t low = 0;
    for (size_t high = index->extent_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (index->extents[middle].first_block <= number)
            low = middle;
        else
            high = middle;
    }
    const struct heap_extent *extent = &index->extents[low];
    return block_at(extent, number, start_of(extent, number - extent->first_block));
}

bool block_index_next(const struct heap_extent *extent, struct indexed_block *block)
{
    bool is_first = block->span.end == 0;
    uint64_t start = is_first ? extent->span.start : block->span.end + extent->tail_bytes;
    if (start == extent->span.end)
        return false;
    *block = block_at(extent, is_first ? extent->first_block : block->number + 1, start);
    return true;
}

void block_index_free(struct block_index *index)
{
    for (size_t i = 0; i < index->extent_count; i++)
        free(index->extents[i].marks);
    free(index->extents);
    free(index->kinds);
    free(index->by_address);
    *index = (struct block_index){0};
}
