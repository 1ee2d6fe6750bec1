/* The arenas, and the lists of chunks that are free though their neighbours do not say so. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

/* struct malloc_state begins with a lock and flags. Until 2.42 the fast bins follow. The other
 * places are counted from `top`. */
enum {
    ARENA_FAST_BINS = 16,
    FAST_BINS = 10,
    TOP_AFTER_FAST_BINS = 96,
    TOP_WITHOUT_FAST_BINS = 8,

    ARENA_LAST_BIN = 16 + 126 * 16,
    ARENA_NEXT = ARENA_LAST_BIN + 16 + 16,
    ARENA_SYSTEM_BYTES = ARENA_NEXT + 24,
    ARENA_END = ARENA_SYSTEM_BYTES + 16,

    ARENA_IS_NOT_CONTIGUOUS = 2,
    MOST_ARENAS = 1 << 16,
};

/* A thread's cache is a count for each bin, then a list for each. 2.42 added bins for large sizes.
 */
enum { CACHE_SMALL_BINS = 64, CACHE_ALL_BINS = 76, CACHE_BYTES_PER_BIN = 2 + 8 };

/* No size belongs in the last bin, so its two links always point to just before themselves. */
static bool looks_like_arena(struct frozen *frozen, uint64_t top_place)
{
    uint64_t bin = top_place + ARENA_LAST_BIN;
    return frozen_word(frozen, bin) == bin - CHUNK_HEADER_BYTES &&
           frozen_word(frozen, bin + 8) == bin - CHUNK_HEADER_BYTES;
}

/* Takes the arenas, if they form a ring from this address. */
static bool try_ring(struct glibc_heap *heap, uint64_t first, uint64_t top_offset)
{
    struct frozen *frozen = heap->territory->frozen;
    heap->arena_count = 0;
    heap->has_fast_bins = top_offset == TOP_AFTER_FAST_BINS;
    for (uint64_t address = first;
         heap->arena_count < MOST_ARENAS && looks_like_arena(frozen, address + top_offset);) {
        uint64_t top_place = address + top_offset;
        heap->arenas = must_grow(heap->arenas, &heap->arena_capacity, heap->arena_count + 1,
                                 sizeof *heap->arenas);
        heap->arenas[heap->arena_count++] = (struct glibc_arena){
            .address = address,
            .bytes = top_offset + ARENA_END,
            .top = frozen_word(frozen, top_place),
            .system_bytes = frozen_word(frozen, top_place + ARENA_SYSTEM_BYTES),
            .is_contiguous = !(frozen_word(frozen, address) >> 32 & ARENA_IS_NOT_CONTIGUOUS),
        };
        address = frozen_word(frozen, top_place + ARENA_NEXT);
        if (address == first)
            return true;
    }
    return false;
}

static bool find_ring(struct glibc_heap *heap, uint64_t malloc)
{
    for (const struct module_data *libc = NULL;
         (libc = territory_next_data(heap->territory, malloc, libc));)
        for (uint64_t at = libc->data.start & -UINT64_C(8); at < libc->data.end; at += 8)
            if (try_ring(heap, at, TOP_AFTER_FAST_BINS) ||
                try_ring(heap, at, TOP_WITHOUT_FAST_BINS))
                return true;
    return false;
}

char *glibc_find_arenas(struct glibc_heap *heap, uint64_t malloc)
{
    if (!find_ring(heap, malloc))
        return must_strdup("malloc's arenas were not found: they are corrupted, or this version of "
                           "glibc lays them out in a new way");
    for (size_t i = 0; i < heap->arena_count; i++)
        if ((uint32_t)frozen_word(heap->territory->frozen, heap->arenas[i].address) != 0)
            return must_strdup("a thread stayed inside malloc, and held one of its locks");
    return NULL;
}

static uint64_t chunk_bytes(struct frozen *frozen, uint64_t block)
{
    return frozen_word(frozen, block - 8) & ~(uint64_t)CHUNK_FLAGS;
}

/* The link in a block's first word is scrambled with its own address. */
static uint64_t next_in_list(struct frozen *frozen, uint64_t block)
{
    return frozen_word(frozen, block) ^ block >> 12;
}

/* Fails for one that is free already, which also ends a list that runs in a circle. */
static bool set_free(struct glibc_heap *heap, uint64_t block)
{
    uint32_t parcel = parcels_find_start(&heap->parcels, block);
    if (parcel == NO_PARCEL || heap->parcels.kinds[parcel] == PARCEL_FREE)
        return false;
    heap->parcels.kinds[parcel] = PARCEL_FREE;
    return true;
}

static char *broken_list(uint64_t address)
{
    return must_format("the heap is corrupted: a list of free blocks breaks at %#" PRIx64
                       ", as after a double free or a write to freed memory",
                       address);
}

static char *empty_fast_bins(struct glibc_heap *heap, const struct glibc_arena *arena)
{
    struct frozen *frozen = heap->territory->frozen;
    for (uint64_t bin = 0; bin < FAST_BINS; bin++) {
        uint64_t holder = arena->address + ARENA_FAST_BINS + 8 * bin;
        for (uint64_t chunk = frozen_word(frozen, holder); chunk != 0;
             chunk = next_in_list(frozen, holder)) {
            if (!set_free(heap, chunk + CHUNK_HEADER_BYTES))
                return broken_list(holder);
            holder = chunk + CHUNK_HEADER_BYTES;
            heap->found.free_bytes += CHUNK_LEAST_BYTES + 16 * bin;
        }
    }
    return NULL;
}

/* Returns the address of a cache's lists, or 0 if the block is no cache. In one that is, each small
 * list begins with a block of its own size. */
static uint64_t cache_lists(struct glibc_heap *heap, uint64_t block, uint64_t *bin_count)
{
    struct frozen *frozen = heap->territory->frozen;
    if (parcels_find_start(&heap->parcels, block) == NO_PARCEL)
        return 0;
    *bin_count = (chunk_bytes(frozen, block) - 8) / CACHE_BYTES_PER_BIN;
    if (*bin_count != CACHE_SMALL_BINS && *bin_count != CACHE_ALL_BINS)
        return 0;
    uint64_t lists = block + 2 * *bin_count;
    for (uint64_t bin = 0; bin < CACHE_SMALL_BINS; bin++) {
        uint64_t first = frozen_word(frozen, lists + 8 * bin);
        if (first != 0 && chunk_bytes(frozen, first) != CHUNK_LEAST_BYTES + 16 * bin)
            return 0;
    }
    return lists;
}

/* Each block in a cache has the same random key in its second word, and libc keeps a copy. So no
 * block of the program's is taken for one, whatever its own TLS points to. */
static bool is_cache_key(struct glibc_heap *heap, uint64_t key)
{
    struct territory *territory = heap->territory;
    if (key >> 48 == 0 && frozen_region_at(territory->frozen, key))
        return false;
    for (const struct module_data *libc = NULL;
         key > UINT32_MAX &&
         (libc = territory_next_data(territory, heap->arenas[0].address, libc));)
        for (uint64_t at = libc->data.start & -UINT64_C(8); at < libc->data.end; at += 8)
            if (frozen_word(territory->frozen, at) == key)
                return true;
    return false;
}

/* A list that breaks off leaves free blocks that pass for live ones, which loses no root. */
static void empty_cache(struct glibc_heap *heap, uint64_t cache, uint64_t *key)
{
    struct frozen *frozen = heap->territory->frozen;
    uint64_t bin_count = 0, lists = cache_lists(heap, cache, &bin_count);
    for (uint64_t bin = 0; lists && bin < bin_count; bin++) {
        uint64_t block = frozen_word(frozen, lists + 8 * bin);
        if (block && *key == 0 && is_cache_key(heap, frozen_word(frozen, block + 8)))
            *key = frozen_word(frozen, block + 8);
        while (block && *key && frozen_word(frozen, block + 8) == *key && set_free(heap, block))
            block = next_in_list(frozen, block);
    }
}

static void empty_caches(struct glibc_heap *heap)
{
    const struct territory *territory = heap->territory;
    uint64_t key = 0;
    for (size_t i = 0; i < territory->thread_count; i++) {
        const struct heap_thread *thread = &territory->threads[i];
        for (uint64_t at = thread->tls.start & -UINT64_C(8);
             thread->tls.end && at < thread->thread_pointer; at += 8)
            empty_cache(heap, frozen_word(territory->frozen, at), &key);
    }
}

char *glibc_walk(struct glibc_heap *heap)
{
    char *problem = NULL;
    /* The main arena may have to be looked for, so the others' memory is ruled out first. */
    for (size_t i = heap->arena_count; !problem && i-- > 0;)
        problem = glibc_walk_arena(heap, &heap->arenas[i]);
    if (problem)
        return problem;
    glibc_find_mapped_chunks(heap);
    parcels_index(&heap->parcels);
    for (size_t i = 0; !problem && heap->has_fast_bins && i < heap->arena_count; i++)
        problem = empty_fast_bins(heap, &heap->arenas[i]);
    empty_caches(heap);
    return problem;
}

static char *disagreement(const char *what, uint64_t found, uint64_t told)
{
    return must_format("the heap is corrupted or was changing: a walk finds %" PRIu64
                       " %s, and malloc counts %" PRIu64,
                       found, what, told);
}

char *glibc_compare(const struct glibc_heap *heap, const struct malloc_totals *told)
{
    const struct malloc_totals *found = &heap->found;
    if (found->arena_bytes != told->arena_bytes)
        return disagreement("bytes in arenas", found->arena_bytes, told->arena_bytes);
    if (found->free_bytes != told->free_bytes)
        return disagreement("free bytes", found->free_bytes, told->free_bytes);
    if (found->mapped_count != told->mapped_count)
        return disagreement("mapped blocks", found->mapped_count, told->mapped_count);
    /* 2.43 counts one header too many each time that realloc() remaps a block. */
    if (heap->has_fast_bins ? found->mapped_bytes != told->mapped_bytes
                            : found->mapped_bytes > told->mapped_bytes)
        return disagreement("mapped bytes", found->mapped_bytes, told->mapped_bytes);
    return NULL;
}

void glibc_free(struct glibc_heap *heap)
{
    parcels_free(&heap->parcels);
    spans_free(&heap->own);
    free(heap->arenas);
}
