/* The rows of chunks in glibc's arenas, and the chunks that have a mapping to themselves. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* Each heap of a thread's arena begins with these words. */
enum { HEAP_ARENA = 0, HEAP_PREVIOUS = 8, HEAP_BYTES = 16 };

/* A row ends with the top chunk, or else with a fence: a header too small to be a chunk's. */
struct row {
    uint64_t start, limit;
    uint64_t top;
    /* Where it was found to end, or the chunk whose header makes no sense. */
    uint64_t end;
    bool has_top;
};

static uint64_t size_word(struct viewport *viewport, uint64_t chunk, uint64_t limit)
{
    return viewport_show(viewport, (struct span){chunk, chunk + CHUNK_HEADER_BYTES}, limit)[1];
}

static void add_chunk(struct glibc_heap *heap, uint64_t bytes, bool is_free)
{
    if (!heap)
        return;
    parcels_append(&heap->parcels, bytes, is_free ? PARCEL_FREE : PARCEL_BLOCK);
    heap->found.free_bytes += is_free ? bytes : 0;
}

/* A fence is one or two headers. The last is of size 0 in a thread's heap, and of 16 otherwise. */
static bool pass_fence(struct viewport *viewport, struct row *row, uint64_t word)
{
    if (word != PREVIOUS_IN_USE) {
        row->end += CHUNK_HEADER_BYTES;
        if (word == 0 || row->limit - row->end < CHUNK_HEADER_BYTES ||
            (size_word(viewport, row->end, row->limit) & ~(uint64_t)CHUNK_HEADER_BYTES) !=
                PREVIOUS_IN_USE)
            return false;
    }
    row->end += CHUNK_HEADER_BYTES;
    /* A top chunk that was too small to be freed stays before the fence, as a third header. */
    if (row->end % FROZEN_PAGE_BYTES != 0 && row->limit - row->end >= CHUNK_HEADER_BYTES &&
        size_word(viewport, row->end, row->limit) == (CHUNK_HEADER_BYTES | PREVIOUS_IN_USE))
        row->end += CHUNK_HEADER_BYTES;
    return true;
}

/* Returns whether the row is sound. It adds the chunks to `heap`, unless that is NULL. */
static bool walk_row(struct glibc_heap *heap, struct viewport *viewport, struct row *row)
{
    row->end = row->start;
    if (row->start + CHUNK_LEAST_BYTES > row->limit)
        return false;
    if (heap)
        parcels_begin_extent(&heap->parcels, row->start + CHUNK_HEADER_BYTES, 8);
    for (uint64_t word = size_word(viewport, row->start, row->limit);;) {
        uint64_t chunk = row->end, bytes = word & ~(uint64_t)CHUNK_FLAGS;
        if (word & IS_MAPPED || bytes % 16 != 0 || bytes > row->limit - chunk)
            return false;
        if (chunk == row->top) {
            if (heap)
                heap->found.free_bytes += bytes;
            row->end += bytes;
            return row->has_top = true;
        }
        if (bytes < CHUNK_LEAST_BYTES)
            return chunk != row->start && pass_fence(viewport, row, word);
        if (row->limit - chunk - bytes < CHUNK_HEADER_BYTES)
            return false;
        row->end += bytes;
        const uint64_t *next = viewport_show(
            viewport, (struct span){row->end, row->end + CHUNK_HEADER_BYTES}, row->limit);
        word = next[1];
        /* A free chunk repeats its size at its end. */
        if (!(word & PREVIOUS_IN_USE) && next[0] != bytes)
            return false;
        add_chunk(heap, bytes, !(word & PREVIOUS_IN_USE));
    }
}

static char *broken_row(const struct row *row)
{
    return must_format("the heap is corrupted: the header of the block at %#" PRIx64
                       " makes no sense, as after a write past the end of the one before it",
                       row->end + CHUNK_HEADER_BYTES);
}

/* Where the anonymous memory that holds an address comes to an end. */
static uint64_t anonymous_end(const struct frozen *frozen, uint64_t address, uint64_t enough)
{
    for (const struct region *region;
         address < enough && (region = frozen_region_at(frozen, address)) && region->is_anonymous;)
        address = region->span.end;
    return address;
}

/* A heap is aligned to the size that it reserves: 64 MiB, or four huge pages. Returns that size. */
static uint64_t heap_alignment(struct frozen *frozen, const struct glibc_arena *arena)
{
    static const uint64_t choices[] = {64 << 20, 8 << 20, UINT64_C(4) << 30};
    for (size_t i = 0; i < LENGTH_OF(choices); i++) {
        uint64_t start = arena->top & -choices[i];
        if (arena->address % choices[i] < FROZEN_PAGE_BYTES &&
            frozen_word(frozen, start + HEAP_ARENA) == arena->address &&
            arena->top - start < frozen_word(frozen, start + HEAP_BYTES))
            return choices[i];
    }
    return 0;
}

static char *walk_heaps(struct glibc_heap *heap, struct viewport *viewport,
                        const struct glibc_arena *arena)
{
    struct frozen *frozen = viewport->frozen;
    uint64_t alignment = heap_alignment(frozen, arena), found_bytes = 0;
    /* The arena itself lies just after the header of its first heap. */
    uint64_t header_bytes = arena->address % FROZEN_PAGE_BYTES;
    for (uint64_t start = arena->top & -alignment; found_bytes < arena->system_bytes;
         start = frozen_word(frozen, start + HEAP_PREVIOUS)) {
        uint64_t bytes = frozen_word(frozen, start + HEAP_BYTES), first = start + header_bytes;
        if (start == 0 || start % alignment != 0 || bytes > alignment ||
            frozen_word(frozen, start + HEAP_ARENA) != arena->address)
            return must_format("the heap is corrupted: the arena at %#" PRIx64
                               " has lost its memory",
                               arena->address);
        struct row row = {first == arena->address ? roundup(first + arena->bytes, 16) : first,
                          start + bytes, .top = arena->top};
        if (!walk_row(heap, viewport, &row) || row.end != row.limit)
            return broken_row(&row);
        spans_add(&heap->own, (struct span){start, start + bytes});
        found_bytes += bytes;
    }
    heap->found.arena_bytes += found_bytes;
    return NULL;
}

/* Takes the row that begins at an address, if one does. Nothing comes before its first chunk. */
static bool try_row(struct glibc_heap *heap, struct viewport *viewport, struct row *row)
{
    const uint64_t *header = viewport_show(
        viewport, (struct span){row->start, row->start + CHUNK_HEADER_BYTES}, row->start + 256);
    if (header[0] != 0 || (header[1] & 15) != PREVIOUS_IN_USE || !walk_row(NULL, viewport, row) ||
        row->end % FROZEN_PAGE_BYTES != 0)
        return false;
    walk_row(heap, viewport, row);
    spans_add(&heap->own, (struct span){row->start, row->end});
    return true;
}

/* The arena grows by brk(). If the program calls that too, it counts the program's memory as its
 * own, fences it off and goes on behind it. */
static char *walk_break(struct glibc_heap *heap, struct viewport *viewport,
                        const struct glibc_arena *arena)
{
    uint64_t end =
        arena->top + (frozen_word(viewport->frozen, arena->top + 8) & ~(uint64_t)CHUNK_FLAGS);
    struct row row = {roundup(end - arena->system_bytes, 16), end, .top = arena->top};
    if (end < arena->top || end < arena->system_bytes ||
        anonymous_end(viewport->frozen, row.start, end) < end) {
        row.end = arena->top;
        return broken_row(&row);
    }
    if (!walk_row(heap, viewport, &row))
        return broken_row(&row);
    spans_add(&heap->own, (struct span){row.start, row.end});
    for (struct row last = row; !last.has_top; last = row) {
        for (row.start = last.end; !try_row(heap, viewport, &row); row.start += 16)
            if (row.start >= arena->top)
                return broken_row(&last);
    }
    heap->found.arena_bytes += arena->system_bytes;
    return NULL;
}

/* Calls `look` for each page of anonymous memory that has been written and has no owner yet. That
 * returns the address up to which it has taken the memory, or 0. */
static void look_at_pages(struct glibc_heap *heap, void *context,
                          uint64_t (*look)(struct glibc_heap *heap, uint64_t page, void *context))
{
    struct frozen *frozen = heap->territory->frozen;
    struct spans owned = {0};
    spans_add_all(&owned, &heap->own);
    spans_add_all(&owned, &heap->territory->known);
    spans_add_all(&owned, &heap->territory->dead);
    uint64_t page = 0;
    for (size_t i = 0; i < frozen->region_count; i++) {
        struct span rest = frozen->regions[i].span, gap, piece;
        while (frozen->regions[i].is_anonymous && spans_next_gap(&owned, &rest, &gap)) {
            for (; gap.start = MAX(gap.start, page), frozen_next_written(frozen, &gap, &piece);) {
                page = MAX(page, roundup(piece.start, FROZEN_PAGE_BYTES));
                while (page < piece.end) {
                    uint64_t taken = look(heap, page, context);
                    page = taken ? taken : page + FROZEN_PAGE_BYTES;
                }
            }
        }
    }
    spans_free(&owned);
}

static uint64_t look_for_row(struct glibc_heap *heap, uint64_t page, void *viewport)
{
    struct row row = {page, anonymous_end(heap->territory->frozen, page, UINT64_MAX),
                      .top = heap->arenas[0].top};
    if (!try_row(heap, viewport, &row))
        return 0;
    heap->found.arena_bytes += row.end - row.start;
    return row.end;
}

char *glibc_walk_arena(struct glibc_heap *heap, const struct glibc_arena *arena)
{
    spans_add(&heap->own, (struct span){arena->address, arena->address + arena->bytes});
    struct viewport *viewport = viewport_create(heap->territory->frozen);
    char *problem = NULL;
    if (arena != heap->arenas)
        problem = walk_heaps(heap, viewport, arena);
    else if (!arena->is_contiguous) /* brk() has failed, and it has gone on in mappings */
        look_at_pages(heap, viewport, look_for_row);
    else if (arena->system_bytes > 0)
        problem = walk_break(heap, viewport, arena);
    free(viewport);
    return problem;
}

/* The end of a mapping whose chunk lies `lead` bytes into it, or 0 if there is no such chunk. The
 * header's first word is that distance. 2.43 flags huge pages there, and leaves the header out of
 * the size. */
static uint64_t mapping_end(struct frozen *frozen, uint64_t page, uint64_t lead)
{
    uint64_t header[2];
    frozen_peek(frozen, page + lead, header, sizeof header);
    uint64_t end = page + lead + (header[1] & ~(uint64_t)CHUNK_FLAGS);
    end += end % FROZEN_PAGE_BYTES != 0 ? CHUNK_HEADER_BYTES : 0;
    bool is_chunk = (header[0] & ~UINT64_C(1)) == lead && (header[1] & 15) == IS_MAPPED &&
                    end % FROZEN_PAGE_BYTES == 0 && end > page + lead + CHUNK_HEADER_BYTES;
    return is_chunk ? end : 0;
}

/* An aligned block has a second header further in, and only that one follows a realloc(). */
static uint64_t look_for_mapped_chunk(struct glibc_heap *heap, uint64_t page, void *unused)
{
    (void)unused;
    struct frozen *frozen = heap->territory->frozen;
    uint64_t first_end = mapping_end(frozen, page, 0), end = first_end;
    uint64_t block = page + CHUNK_HEADER_BYTES;
    for (uint64_t alignment = 32; first_end && alignment < first_end - page; alignment *= 2) {
        uint64_t aligned = roundup(page + CHUNK_HEADER_BYTES, alignment);
        uint64_t inner_end = mapping_end(frozen, page, aligned - CHUNK_HEADER_BYTES - page);
        if (inner_end)
            block = aligned, end = inner_end;
    }
    if (!end || anonymous_end(frozen, page, end) < end)
        return 0;
    parcels_begin_extent(&heap->parcels, block, 0);
    parcels_append(&heap->parcels, end - block, PARCEL_BLOCK);
    spans_add(&heap->own, (struct span){page, end});
    heap->found.mapped_count++;
    heap->found.mapped_bytes += end - page;
    return end;
}

void glibc_find_mapped_chunks(struct glibc_heap *heap)
{
    look_at_pages(heap, NULL, look_for_mapped_chunk);
}
