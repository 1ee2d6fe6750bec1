/* The arenas, and the lists of chunks that are free though their neighbours do not say so. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"
#include "tools/target/remote_call.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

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
static bool looks_like_arena(struct target *target, uint64_t top_place)
{
    uint64_t bin = top_place + ARENA_LAST_BIN;
    return target_word(target, bin) == bin - CHUNK_HEADER_BYTES &&
           target_word(target, bin + 8) == bin - CHUNK_HEADER_BYTES;
}

/* Takes the arenas, if they form a ring from this address. */
static bool try_ring(struct glibc_heap *heap, uint64_t first, uint64_t top_offset)
{
    struct target *target = heap->target;
    heap->arena_count = 0;
    heap->has_fast_bins = top_offset == TOP_AFTER_FAST_BINS;
    for (uint64_t address = first;
         heap->arena_count < MOST_ARENAS && looks_like_arena(target, address + top_offset);) {
        uint64_t top_place = address + top_offset;
        APPEND(heap->arenas, heap->arena_count, heap->arena_capacity,
               (struct glibc_arena){
                   .address = address,
                   .bytes = top_offset + ARENA_END,
                   .top = target_word(target, top_place),
                   .system_bytes = target_word(target, top_place + ARENA_SYSTEM_BYTES),
                   .is_contiguous = !(target_word(target, address) >> 32 & ARENA_IS_NOT_CONTIGUOUS),
               });
        address = target_word(target, top_place + ARENA_NEXT);
        if (address == first)
            return true;
    }
    return false;
}

static bool find_ring(struct glibc_heap *heap)
{
    for (uint64_t at = 0; process_layout_next_word(heap->layout, heap->target->modules->libc, &at);)
        if (try_ring(heap, at, TOP_AFTER_FAST_BINS) || try_ring(heap, at, TOP_WITHOUT_FAST_BINS))
            return true;
    return false;
}

/* If this succeeds, mallinfo2() will not wait for a lock. */
static char *find_arenas(struct glibc_heap *heap)
{
    if (!find_ring(heap))
        return must_strdup("malloc's arenas were not found: they are corrupted, or this version of "
                           "glibc lays them out in a new way");
    for (size_t i = 0; i < heap->arena_count; i++)
        if ((uint32_t)target_word(heap->target, heap->arenas[i].address) != 0)
            return must_strdup("a thread stayed inside malloc, and held one of its locks");
    return NULL;
}

static uint64_t chunk_bytes(struct target *target, uint64_t block)
{
    return target_word(target, block - 8) & ~(uint64_t)CHUNK_FLAGS;
}

/* The link in a block's first word is scrambled with its own address. */
static uint64_t next_in_list(struct target *target, uint64_t block)
{
    return target_word(target, block) ^ block >> 12;
}

/* Fails for one that is free already, which also ends a list that runs in a circle. */
static bool set_free(struct glibc_heap *heap, uint64_t block)
{
    uint32_t number = block_index_find_start(heap->blocks, block);
    if (number == NO_BLOCK || heap->blocks->kinds[number] == BLOCK_FREE)
        return false;
    heap->blocks->kinds[number] = BLOCK_FREE;
    return true;
}

static char *broken_list(uint64_t address)
{
    return must_format("the heap is corrupted: a list of free blocks breaks at %#" PRIx64
                       ", as after a double free or a write to freed memory",
                       address);
}

static char *mark_fast_bins_free(struct glibc_heap *heap, const struct glibc_arena *arena)
{
    struct target *target = heap->target;
    for (uint64_t bin = 0; bin < FAST_BINS; bin++) {
        uint64_t holder = arena->address + ARENA_FAST_BINS + 8 * bin;
        for (uint64_t chunk = target_word(target, holder); chunk != 0;
             chunk = next_in_list(target, holder)) {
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
    struct target *target = heap->target;
    if (block_index_find_start(heap->blocks, block) == NO_BLOCK)
        return 0;
    *bin_count = (chunk_bytes(target, block) - 8) / CACHE_BYTES_PER_BIN;
    if (*bin_count != CACHE_SMALL_BINS && *bin_count != CACHE_ALL_BINS)
        return 0;
    uint64_t lists = block + 2 * *bin_count;
    for (uint64_t bin = 0; bin < CACHE_SMALL_BINS; bin++) {
        uint64_t first = target_word(target, lists + 8 * bin);
        if (first != 0 && chunk_bytes(target, first) != CHUNK_LEAST_BYTES + 16 * bin)
            return 0;
    }
    return lists;
}

/* Each block in a cache has the same random key in its second word, and libc keeps a copy. So no
 * block of the program's is taken for one, whatever its own TLS points to. */
static bool is_cache_key(struct glibc_heap *heap, uint64_t key)
{
    struct target *target = heap->target;
    if (key <= UINT32_MAX || (key >> 48 == 0 && target_region_at(target, key)))
        return false;
    for (uint64_t at = 0; process_layout_next_word(heap->layout, target->modules->libc, &at);)
        if (target_word(target, at) == key)
            return true;
    return false;
}

/* A list that breaks off leaves free blocks that count as live. That can hide a leak, but never
 * makes a live block look lost. */
static void mark_cache_free(struct glibc_heap *heap, uint64_t cache, uint64_t *key)
{
    struct target *target = heap->target;
    uint64_t bin_count = 0, lists = cache_lists(heap, cache, &bin_count);
    for (uint64_t bin = 0; lists && bin < bin_count; bin++) {
        uint64_t block = target_word(target, lists + 8 * bin);
        if (block && *key == 0 && is_cache_key(heap, target_word(target, block + 8)))
            *key = target_word(target, block + 8);
        while (block && *key && target_word(target, block + 8) == *key && set_free(heap, block))
            block = next_in_list(target, block);
    }
}

static void mark_caches_free(struct glibc_heap *heap)
{
    struct target *target = heap->target;
    uint64_t key = 0;
    for (size_t i = 0; i < target->thread_count; i++) {
        const struct target_thread *thread = &target->threads[i];
        for (uint64_t at = thread->tls.start & -UINT64_C(8);
             thread->tls.end && at < thread->registers.thread_pointer; at += 8)
            mark_cache_free(heap, target_word(target, at), &key);
    }
}

static char *list_blocks(struct glibc_heap *heap)
{
    char *problem = NULL;
    /* The main arena may have to be looked for, so the others' memory is ruled out first. */
    for (size_t i = heap->arena_count; !problem && i-- > 0;)
        problem = glibc_walk_arena(heap, &heap->arenas[i]);
    if (problem)
        return problem;
    glibc_find_mapped_chunks(heap);
    block_index_finish(heap->blocks);
    for (size_t i = 0; !problem && heap->has_fast_bins && i < heap->arena_count; i++)
        problem = mark_fast_bins_free(heap, &heap->arenas[i]);
    mark_caches_free(heap);
    return problem;
}

static char *check_totals(const struct glibc_heap *heap)
{
    struct mallinfo2 info = {0};
    struct remote_call call = {module_symbol(heap->target->modules->libc, "mallinfo2"),
                               .data = &info, .data_bytes = sizeof info};
    if (!call.function || !target_call(heap->target, &call))
        return must_strdup("the heap is corrupted: malloc cannot count its own free blocks");
    /* 2.43 counts one header too many each time that realloc() remaps a block. */
    if (!heap->has_fast_bins)
        info.hblkhd = MIN(info.hblkhd, heap->found.mapped_bytes);
    const struct {
        const char *what;
        uint64_t found, counted;
    } totals[] = {
        {"bytes in arenas", heap->found.arena_bytes, info.arena},
        {"free bytes", heap->found.free_bytes, info.fordblks},
        {"mapped blocks", heap->found.mapped_count, info.hblks},
        {"mapped bytes", heap->found.mapped_bytes, info.hblkhd},
    };
    char *problem = NULL;
    for (size_t i = 0; !problem && i < LENGTH_OF(totals); i++)
        problem = heap_compare_total(totals[i].what, totals[i].found, "malloc", totals[i].counted);
    return problem;
}

static char *walk(struct heap *heap)
{
    struct glibc_heap glibc = {heap->layout->target, heap->layout, &heap->blocks,
                               .own = &heap->own};
    char *problem = find_arenas(&glibc);
    if (!problem && !(problem = list_blocks(&glibc)) && !(problem = check_totals(&glibc))) {
        root_set_add_variables(&heap->roots, heap->layout, &heap->own, NULL);
        root_set_add_mappings(&heap->roots, heap->layout, &heap->own);
    }
    free(glibc.arenas);
    return problem;
}

static bool is_present(const struct modules *modules, uint64_t malloc)
{
    const struct module *module = modules_at(modules, malloc);
    return module && strcmp(basename(module->path), "libc.so.6") == 0;
}

const struct heap_walker glibc_walker = {
    .name = "glibc",
    .allocator = ALLOCATOR_MALLOC,
    .grain_bytes = 16,
    .is_present = is_present,
    .walk = walk,
};
