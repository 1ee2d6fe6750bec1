#include "tools/heaps/block_index.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Of 64 grains. */
struct parcel_marks {
    uint64_t starts;
    uint32_t before; /* how many parcels of the extent begin earlier */
};

static uint64_t grain_of(const struct extent *extent, uint64_t address)
{
    return (address - extent->span.start) / PARCEL_GRAIN_BYTES;
}

static size_t mark_count(const struct extent *extent)
{
    return howmany(grain_of(extent, extent->span.end), 64);
}

static void make_marks(struct extent *extent, size_t count)
{
    if (count > extent->mark_capacity)
        extent->marks =
            must_grow(extent->marks, &extent->mark_capacity, count, sizeof *extent->marks);
}

void parcels_begin_extent(struct parcels *parcels, uint64_t start, uint32_t tail_bytes)
{
    parcels->extents = must_grow(parcels->extents, &parcels->extent_capacity,
                                 parcels->extent_count + 1, sizeof *parcels->extents);
    parcels->extents[parcels->extent_count++] = (struct extent){
        .span = {start, start}, .first_parcel = parcels->count, .tail_bytes = tail_bytes};
}

void parcels_append(struct parcels *parcels, uint64_t bytes, enum parcel_kind kind)
{
    if (parcels->count == PARCELS_MOST)
        memory_exhausted("the heap has too many blocks");
    struct extent *extent = &parcels->extents[parcels->extent_count - 1];
    if (extent->parcel_count++ > 0) {
        uint64_t grain = grain_of(extent, extent->span.end);
        make_marks(extent, grain / 64 + 1);
        extent->marks[0].starts |= 1;
        extent->marks[grain / 64].starts |= UINT64_C(1) << grain % 64;
    }
    extent->span.end += bytes;
    if (parcels->count == parcels->kind_capacity)
        parcels->kinds = must_grow(parcels->kinds, &parcels->kind_capacity, parcels->count + 1, 1);
    parcels->kinds[parcels->count++] = kind;
    parcels->bytes += bytes;
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = *(const struct extent *const *)left;
    const struct extent *b = *(const struct extent *const *)right;
    return (a->span.start > b->span.start) - (a->span.start < b->span.start);
}

static void count_marks(struct extent *extent)
{
    size_t count = mark_count(extent);
    make_marks(extent, count);
    extent->marks = must_realloc(extent->marks, count, sizeof *extent->marks);
    extent->mark_capacity = count;
    for (size_t i = 1; i < count; i++)
        extent->marks[i].before =
            extent->marks[i - 1].before + __builtin_popcountll(extent->marks[i - 1].starts);
}

void parcels_index(struct parcels *parcels)
{
    size_t count = parcels->extent_count, pointer_bytes = sizeof(const struct extent *);
    free(parcels->by_address);
    parcels->by_address = must_alloc(count, pointer_bytes);
    for (size_t i = 0; i < count; i++) {
        parcels->by_address[i] = &parcels->extents[i];
        if (parcels->extents[i].marks)
            count_marks(&parcels->extents[i]);
    }
    qsort(parcels->by_address, count, pointer_bytes, compare_extents);
    parcels->last_found = parcels->extents;
    if (count > 0)
        parcels->bounds = (struct span){parcels->by_address[0]->span.start,
                                        parcels->by_address[count - 1]->span.end};
}

static inline const struct extent *extent_at(struct parcels *parcels, uint64_t address)
{
    if (!span_holds(parcels->bounds, address))
        return NULL;
    if (span_holds(parcels->last_found->span, address))
        return parcels->last_found;
    size_t low = 0;
    for (size_t high = parcels->extent_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (parcels->by_address[middle]->span.start <= address)
            low = middle;
        else
            high = middle;
    }
    if (!span_holds(parcels->by_address[low]->span, address))
        return NULL;
    return parcels->last_found = parcels->by_address[low];
}

/* For an address in the extent, or at its end. */
static inline bool is_border(const struct extent *extent, uint64_t address)
{
    uint64_t grain = grain_of(extent, address);
    return address == extent->span.start || address == extent->span.end ||
           (extent->marks && extent->marks[grain / 64].starts >> grain % 64 & 1);
}

uint32_t parcels_find(struct parcels *parcels, uint64_t address, unsigned *left_bytes)
{
    const struct extent *extent = extent_at(parcels, address);
    if (!extent)
        return NO_PARCEL;
    unsigned to_next_grain = PARCEL_GRAIN_BYTES - address % PARCEL_GRAIN_BYTES;
    *left_bytes = is_border(extent, address + to_next_grain)
                      ? to_next_grain - MIN(to_next_grain, extent->tail_bytes)
                      : PARCEL_GRAIN_BYTES;
    if (!extent->marks)
        return extent->first_parcel;
    uint64_t grain = grain_of(extent, address);
    const struct parcel_marks *marks = &extent->marks[grain / 64];
    return extent->first_parcel + marks->before +
           __builtin_popcountll(marks->starts << (63 - grain % 64)) - 1;
}

void parcels_prefetch(const struct parcels *parcels, uint64_t address)
{
    const struct extent *extent = parcels->last_found;
    if (extent->marks && span_holds(extent->span, address))
        __builtin_prefetch(&extent->marks[grain_of(extent, address) / 64]);
}

uint32_t parcels_find_start(struct parcels *parcels, uint64_t address)
{
    const struct extent *extent = extent_at(parcels, address);
    unsigned left_bytes;
    if (!extent || address % PARCEL_GRAIN_BYTES != 0 || !is_border(extent, address))
        return NO_PARCEL;
    return parcels_find(parcels, address, &left_bytes);
}

/* Where the extent's parcel of this rank begins. */
static uint64_t start_of(const struct extent *extent, uint32_t rank)
{
    if (rank == 0 || rank == extent->parcel_count || !extent->marks)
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
    return extent->span.start + (low * 64 + __builtin_ctzll(starts)) * PARCEL_GRAIN_BYTES;
}

/* Most parcels end within a word or two of marks. Only the others are worth a binary search. */
static inline struct parcel parcel_at(const struct extent *extent, uint32_t number, uint64_t start)
{
    uint64_t grain = grain_of(extent, start) + 1, later = 0;
    size_t near = extent->marks ? MIN(grain / 64 + 2, mark_count(extent)) : 0;
    while (grain / 64 < near && !(later = extent->marks[grain / 64].starts >> grain % 64))
        grain += 64 - grain % 64;
    uint64_t end = later
                       ? extent->span.start + (grain + __builtin_ctzll(later)) * PARCEL_GRAIN_BYTES
                       : start_of(extent, number - extent->first_parcel + 1);
    return (struct parcel){number, {start, end - extent->tail_bytes}};
}

struct parcel parcels_get(const struct parcels *parcels, uint32_t number)
{
    size_t low = 0;
    for (size_t high = parcels->extent_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (parcels->extents[middle].first_parcel <= number)
            low = middle;
        else
            high = middle;
    }
    const struct extent *extent = &parcels->extents[low];
    return parcel_at(extent, number, start_of(extent, number - extent->first_parcel));
}

bool parcels_next(const struct extent *extent, struct parcel *parcel)
{
    bool is_first = parcel->block.end == 0;
    uint64_t start = is_first ? extent->span.start : parcel->block.end + extent->tail_bytes;
    if (start == extent->span.end)
        return false;
    *parcel = parcel_at(extent, is_first ? extent->first_parcel : parcel->number + 1, start);
    return true;
}

void parcels_free(struct parcels *parcels)
{
    for (size_t i = 0; i < parcels->extent_count; i++)
        free(parcels->extents[i].marks);
    free(parcels->extents);
    free(parcels->kinds);
    free(parcels->by_address);
    *parcels = (struct parcels){0};
}
