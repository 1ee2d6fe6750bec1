/* The arenas, and the lists of chunks that are free though their neighbours do not say so. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* struct malloc_state begins with a lock and flags. Until 2.42 the fast bins follow. The other
 * places are counted from `top`. */
enum {
    ARENA_FAST_BINS = 16,
    FAST_BINS = 10,
    TOP_AFTER_FAST_BINS = 96,
    TOP_WITHOUT_FAST_BINS = 8,

    ARENA_BINS = 16,
    ARENA_LAST_BIN = ARENA_BINS + 126 * 16,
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

/* Adds the arenas, if they form a ring from this address. */
static bool try_ring(struct glibc_heap *heap, const struct module *libc, uint64_t first,
                     uint64_t top_offset)
{
    struct target *target = heap->target;
    size_t count_before = heap->arena_count;
    heap->has_fast_bins = top_offset == TOP_AFTER_FAST_BINS;
    for (uint64_t address = first;
         heap->arena_count < MOST_ARENAS && looks_like_arena(target, address + top_offset);) {
        uint64_t top_place = address + top_offset;
        APPEND(heap->arenas, heap->arena_count, heap->arena_capacity,
               (struct glibc_arena){
                   .libc = address == first ? libc : NULL,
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
    heap->arena_count = count_before;
    return false;
}

/* Until malloc() is first called, the main arena has nothing but its link to itself. */
static bool is_unused_arena(struct target *target, uint64_t address, uint64_t top_offset)
{
    uint64_t top_place = address + top_offset;
    return target_word(target, top_place + ARENA_NEXT) == address &&
           target_word(target, top_place) == 0 &&
           target_word(target, top_place + ARENA_LAST_BIN) == 0;
}

static bool find_ring(struct glibc_heap *heap, const struct module *libc)
{
    static const uint64_t top_offsets[] = {TOP_AFTER_FAST_BINS, TOP_WITHOUT_FAST_BINS};
    bool had_fast_bins = heap->has_fast_bins, is_unused = false;
    for (uint64_t at = 0; process_layout_next_word(heap->layout, libc, &at);) {
        for (size_t i = 0; i < LENGTH_OF(top_offsets); i++) {
            if (try_ring(heap, libc, at, top_offsets[i]))
                return true;
            is_unused |= is_unused_arena(heap->target, at, top_offsets[i]);
        }
    }
    heap->has_fast_bins = had_fast_bins;
    return is_unused;
}

/* A program that is linked statically may have glibc in it. */
static char *find_arenas(struct glibc_heap *heap)
{
    const struct modules *modules = heap->target->modules;
    if (!modules->libc)
        find_ring(heap, modules->program);
    for (const struct module *it = modules->items; it < modules->items + modules->count; it++)
        if (it->code && module_is_libc(it) && !find_ring(heap, it))
            return must_strdup("malloc's arenas were not found: they are corrupted, or this "
                               "version of glibc lays them out in a new way");
    return NULL;
}

static bool is_locked(const struct glibc_heap *heap)
{
    for (size_t i = 0; i < heap->arena_count; i++)
        if ((uint32_t)target_word(heap->target, heap->arenas[i].address) != 0)
            return true;
    return false;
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
    /* A chunk keeps a remainder that is too small to be one of its own. */
    uint64_t usable_bytes = chunk_bytes(target, block) - 8;
    *bin_count =
        usable_bytes / CACHE_BYTES_PER_BIN < CACHE_ALL_BINS ? CACHE_SMALL_BINS : CACHE_ALL_BINS;
    if (usable_bytes - *bin_count * CACHE_BYTES_PER_BIN >= CHUNK_LEAST_BYTES)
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
    for (size_t i = 0; i < heap->arena_count; i++)
        for (uint64_t at = 0; process_layout_next_word(heap->layout, heap->arenas[i].libc, &at);)
            if (target_word(target, at) == key)
                return true;
    return false;
}

/* Whether a block bears the mark of one that is in a cache. *key is the last that was seen, or 0:
 * each copy of libc has its own. */
static bool has_cache_key(struct glibc_heap *heap, uint64_t block, uint64_t *key)
{
    if (block_index_find_start(heap->blocks, block) == NO_BLOCK)
        return false;
    uint64_t word = target_word(heap->target, block + 8);
    if (word != *key && is_cache_key(heap, word))
        *key = word;
    return *key != 0 && word == *key;
}

/* Returns whether it is a cache. A list that breaks off leaves free blocks that count as live. That
 * can hide a leak, but never makes a live block look lost. */
static bool mark_cache_free(struct glibc_heap *heap, uint64_t cache, uint64_t *key)
{
    struct target *target = heap->target;
    uint64_t bin_count = 0, lists = cache_lists(heap, cache, &bin_count);
    for (uint64_t bin = 0; lists && bin < bin_count; bin++) {
        uint64_t block = target_word(target, lists + 8 * bin);
        while (has_cache_key(heap, block, key) && set_free(heap, block))
            block = next_in_list(target, block);
    }
    return lists;
}

/* Among libc's variables of a thread, the one for its arena lies near the one for its cache. */
static bool is_near_arena_pointer(const struct glibc_heap *heap, uint64_t place)
{
    enum { NEAR_BYTES = 64 };
    for (uint64_t at = place - NEAR_BYTES; at <= place + NEAR_BYTES; at += 8) {
        uint64_t word = target_word(heap->target, at);
        for (size_t i = 0; i < heap->arena_count; i++)
            if (word == heap->arenas[i].address)
                return true;
    }
    return false;
}

/* Whatever its layout, a cache points to blocks that have the key. */
static bool is_unknown_cache(struct glibc_heap *heap, uint64_t place, uint64_t *key)
{
    enum { MOST_CACHE_BYTES = 16 * 1024 };
    struct target *target = heap->target;
    uint64_t block = target_word(target, place);
    if (block_index_find_start(heap->blocks, block) == NO_BLOCK ||
        !is_near_arena_pointer(heap, place))
        return false;
    uint64_t end = block + MIN(chunk_bytes(target, block) - 8, MOST_CACHE_BYTES);
    for (uint64_t at = block; at < end; at += 8)
        if (has_cache_key(heap, target_word(target, at), key))
            return true;
    return false;
}

static char *mark_caches_free(struct glibc_heap *heap)
{
    struct target *target = heap->target;
    uint64_t key = 0;
    for (size_t i = 0; i < target->thread_count; i++) {
        const struct target_thread *thread = &target->threads[i];
        uint64_t start = thread->tls.start & -UINT64_C(8),
                 end = thread->tls.end ? thread->registers.thread_pointer : 0;
        bool has_cache = false;
        for (uint64_t at = start; at < end; at += 8)
            has_cache |= mark_cache_free(heap, target_word(target, at), &key);
        for (uint64_t at = start; !has_cache && at < end; at += 8)
            if (is_unknown_cache(heap, at, &key))
                return must_strdup("a thread's cache of free blocks is corrupted, or this version "
                                   "of glibc lays it out in a new way");
    }
    return NULL;
}

static char *list_blocks(struct glibc_heap *heap)
{
    char *problem = glibc_walk_arenas(heap);
    if (problem)
        return problem;
    glibc_find_mapped_chunks(heap);
    block_index_finish(heap->blocks);
    for (size_t i = 0; !problem && heap->has_fast_bins && i < heap->arena_count; i++)
        problem = mark_fast_bins_free(heap, &heap->arenas[i]);
    return problem ?: mark_caches_free(heap);
}

/* Adds up an arena's top chunk and those in its bins. A bin is a ring with links both ways, and its
 * head passes for a chunk. To check the links backward also ends a list that runs in a circle. */
static char *count_free_bytes(const struct glibc_heap *heap, const struct glibc_arena *arena,
                              uint64_t *bytes)
{
    struct target *target = heap->target;
    uint64_t top_place = arena->address + arena->bytes - ARENA_END;
    if (arena->system_bytes > 0)
        *bytes += chunk_bytes(target, arena->top + CHUNK_HEADER_BYTES);
    for (uint64_t head = top_place + ARENA_BINS; head < top_place + ARENA_LAST_BIN; head += 16) {
        for (uint64_t block = head, next;; block = next) {
            next = target_word(target, block) + CHUNK_HEADER_BYTES;
            if (target_word(target, next + 8) != block - CHUNK_HEADER_BYTES)
                return broken_list(block);
            if (next == head)
                break;
            *bytes += chunk_bytes(target, next);
        }
    }
    return NULL;
}

/* The end of struct malloc_par, which counts the blocks that have a mapping. */
struct parameters {
    int32_t huge_page_flags, mapped_count, mapped_limit, most_mapped_count;
    uint32_t has_fixed_threshold, padding;
    uint64_t mapped_bytes, most_mapped_bytes;
    uint64_t first_break;
    uint64_t cache_bins, largest_cached_bytes, cache_depth;
};

/* Whether the main arena's memory may have begun at that address. */
static bool is_first_break(const struct glibc_heap *heap, const struct glibc_arena *arena,
                           uint64_t address)
{
    if (arena->system_bytes == 0)
        return address == 0;
    uint64_t end = arena->top + chunk_bytes(heap->target, arena->top + CHUNK_HEADER_BYTES);
    if (arena->is_contiguous)
        return roundup(address, 16) == roundup(end - arena->system_bytes, 16);
    const struct region *region = target_region_at(heap->target, address);
    return region && region->is_anonymous;
}

static bool looks_like_parameters(const struct parameters *it)
{
    /* The number of bins follows from the largest size, up to the last of the small ones. */
    uint64_t last_bin_bytes = 16 * it->cache_bins;
    bool has_cache = it->cache_bins >= 1 && it->cache_bins <= CACHE_SMALL_BINS &&
                     it->largest_cached_bytes + 16 >= last_bin_bytes &&
                     (it->cache_bins == CACHE_SMALL_BINS ||
                      it->largest_cached_bytes <= last_bin_bytes + CHUNK_LEAST_BYTES) &&
                     it->cache_depth <= UINT16_MAX;
    /* To forbid mappings also fixes their threshold. */
    bool has_settings = it->has_fixed_threshold <= 1 && it->padding == 0 &&
                        (it->mapped_limit > 0 || it->has_fixed_threshold);
    bool has_counts = it->mapped_count >= 0 && it->most_mapped_count >= 0 &&
                      (it->most_mapped_count == 0) == (it->most_mapped_bytes == 0) &&
                      (it->mapped_bytes | it->most_mapped_bytes) % 16 == 0 &&
                      (it->mapped_bytes | it->most_mapped_bytes) >> 46 == 0; /* no address */
    return has_cache && has_settings && has_counts;
}

static bool find_parameters(const struct glibc_heap *heap, const struct glibc_arena *main_arena,
                            struct parameters *found)
{
    size_t count = 0;
    struct parameters it;
    for (uint64_t at = 0; process_layout_next_word(heap->layout, main_arena->libc, &at);) {
        if (target_peek(heap->target, at, &it, sizeof it) && looks_like_parameters(&it) &&
            is_first_break(heap, main_arena, it.first_break)) {
            *found = it;
            count++;
        }
    }
    return count == 1;
}

static bool read_mapped_totals(struct glibc_heap *heap)
{
    for (size_t i = 0; i < heap->arena_count; i++) {
        struct parameters counts = {0};
        if (heap->arenas[i].libc && !find_parameters(heap, &heap->arenas[i], &counts))
            return false;
        heap->counted.count += counts.mapped_count;
        heap->counted.bytes += counts.mapped_bytes;
    }
    return true;
}

static char *check_totals(const struct glibc_heap *heap)
{
    /* 2.43 counts one header too many each time that realloc() remaps a block. */
    uint64_t mapped_bytes = heap->has_fast_bins
                                ? heap->counted.bytes
                                : MIN(heap->counted.bytes, heap->found.mapped.bytes);
    uint64_t arena_bytes = 0, free_bytes = 0;
    char *problem = NULL;
    for (size_t i = 0; !problem && i < heap->arena_count; i++) {
        arena_bytes += heap->arenas[i].system_bytes;
        problem = count_free_bytes(heap, &heap->arenas[i], &free_bytes);
    }
    const struct {
        const char *what;
        uint64_t found, counted;
    } totals[] = {
        {"bytes in arenas", heap->found.arena_bytes, arena_bytes},
        {"free bytes", heap->found.free_bytes, free_bytes},
        {"mapped blocks", heap->found.mapped.count, heap->counted.count},
        {"mapped bytes", heap->found.mapped.bytes, mapped_bytes},
    };
    for (size_t i = 0; !problem && i < LENGTH_OF(totals); i++)
        problem = heap_compare_total(totals[i].what, totals[i].found, "malloc", totals[i].counted);
    return problem;
}

static char *list_and_check(struct glibc_heap *heap)
{
    /* A corrupted block is the better explanation, so missing totals are reported after it. */
    bool has_totals = read_mapped_totals(heap);
    char *problem = list_blocks(heap);
    if (problem)
        return problem;
    return has_totals ? check_totals(heap)
                      : must_strdup("malloc's totals were not found: they are corrupted, or this "
                                    "version of glibc lays them out in a new way");
}

/* A process can be asked again, but a core cannot. Its heap is often whole all the same, though a
 * block that is between two lists would look lost. */
static char *list_while_locked(struct glibc_heap *heap)
{
    if (!heap->target->is_unplanned)
        return must_strdup(
            "a thread stayed inside malloc, and held one of its locks; try another moment");
    target_add_doubt(heap->target, "a thread that was inside malloc");
    char *problem = list_and_check(heap);
    if (!problem)
        return NULL;
    free(problem);
    return must_strdup("a thread was inside malloc, and the heap does not add up; take another "
                       "core, or use --pid, which waits for such a thread");
}

static char *walk(struct heap *heap)
{
    struct glibc_heap glibc = {heap->layout->target, heap->layout, &heap->blocks,
                               .own = &heap->own};
    char *problem = find_arenas(&glibc);
    if (!problem && glibc.arena_count > 0)
        problem = is_locked(&glibc) ? list_while_locked(&glibc) : list_and_check(&glibc);
    free(glibc.arenas);
    return problem;
}

static bool is_present(const struct heap *heap)
{
    struct glibc_heap glibc = {heap->layout->target, .layout = heap->layout};
    const struct modules *modules = glibc.target->modules;
    bool is_found = modules->libc || find_ring(&glibc, modules->program);
    free(glibc.arenas);
    return is_found;
}

const struct heap_walker glibc_walker = {
    .name = "glibc",
    .allocator = ALLOCATOR_MALLOC,
    .grain_bytes = 16,
    .is_present = is_present,
    .walk = walk,
};
