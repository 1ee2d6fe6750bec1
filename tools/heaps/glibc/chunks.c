/* The runs of chunks in glibc's arenas. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

/* Each heap of a thread's arena begins with these words. */
enum { HEAP_ARENA = 0, HEAP_PREVIOUS = 8, HEAP_BYTES = 16 };

/* A run ends with the top chunk, or else with a fencepost: a header too small to be a chunk's. */
struct chunk_run {
    uint64_t start, limit;
    uint64_t top;
    /* Where it was found to end, or the chunk whose header makes no sense. */
    uint64_t end;
    bool has_top;
};

static uint64_t size_word(struct read_buffer *buffer, uint64_t chunk, uint64_t limit)
{
    return read_buffer_get(buffer, (struct span){chunk, chunk + CHUNK_HEADER_BYTES}, limit)[1];
}

static void add_chunk(struct glibc_heap *heap, uint64_t bytes, bool is_free)
{
    if (!heap)
        return;
    block_index_append(heap->blocks, bytes, is_free ? BLOCK_FREE : BLOCK_USED);
    heap->found.free_bytes += is_free ? bytes : 0;
}

/* No header follows it, so its block is shorter by one. */
static void add_top_chunk(struct glibc_heap *heap, uint64_t bytes)
{
    if (!heap)
        return;
    block_index_append(heap->blocks, bytes - CHUNK_HEADER_BYTES, BLOCK_FREE);
    heap->found.free_bytes += bytes;
}

/* A fencepost is one or two headers. The last is of size 0 in a thread's heap, and of 16 otherwise.
 */
static bool pass_fencepost(struct read_buffer *buffer, struct chunk_run *run, uint64_t word)
{
    if (word != PREVIOUS_IN_USE) {
        run->end += CHUNK_HEADER_BYTES;
        if (word == 0 || run->limit - run->end < CHUNK_HEADER_BYTES ||
            (size_word(buffer, run->end, run->limit) & ~(uint64_t)CHUNK_HEADER_BYTES) !=
                PREVIOUS_IN_USE)
            return false;
    }
    run->end += CHUNK_HEADER_BYTES;
    /* A top chunk that was too small to be freed stays before the fencepost, as a third header. */
    if (run->end % TARGET_PAGE_BYTES != 0 && run->limit - run->end >= CHUNK_HEADER_BYTES &&
        size_word(buffer, run->end, run->limit) == (CHUNK_HEADER_BYTES | PREVIOUS_IN_USE))
        run->end += CHUNK_HEADER_BYTES;
    return true;
}

/* Returns whether the run is sound. It adds the chunks to `heap`, unless that is NULL. */
static bool walk_run(struct glibc_heap *heap, struct read_buffer *buffer, struct chunk_run *run)
{
    run->end = run->start;
    if (run->start + CHUNK_LEAST_BYTES > run->limit)
        return false;
    if (heap)
        block_index_begin_extent(heap->blocks, run->start + CHUNK_HEADER_BYTES, 8);
    for (uint64_t word = size_word(buffer, run->start, run->limit);;) {
        uint64_t chunk = run->end, bytes = word & ~(uint64_t)CHUNK_FLAGS;
        if (word & IS_MAPPED || bytes % 16 != 0 || bytes > run->limit - chunk)
            return false;
        if (chunk == run->top) {
            if (bytes < CHUNK_LEAST_BYTES)
                return false;
            add_top_chunk(heap, bytes);
            run->end += bytes;
            return run->has_top = true;
        }
        if (bytes < CHUNK_LEAST_BYTES)
            return chunk != run->start && pass_fencepost(buffer, run, word);
        if (run->limit - chunk - bytes < CHUNK_HEADER_BYTES)
            return false;
        run->end += bytes;
        const uint64_t *next = read_buffer_get(
            buffer, (struct span){run->end, run->end + CHUNK_HEADER_BYTES}, run->limit);
        word = next[1];
        /* A free chunk repeats its size at its end. */
        if (!(word & PREVIOUS_IN_USE) && next[0] != bytes)
            return false;
        add_chunk(heap, bytes, !(word & PREVIOUS_IN_USE));
    }
}

static char *broken_run(const struct chunk_run *run)
{
    return must_format("the heap is corrupted: the header of the block at %#" PRIx64
                       " makes no sense, as after a write past the end of the one before it",
                       run->end + CHUNK_HEADER_BYTES);
}

uint64_t glibc_anonymous_end(const struct target *target, uint64_t address, uint64_t enough)
{
    for (const struct region *region;
         address < enough && (region = target_region_at(target, address)) && region->is_anonymous;)
        address = region->span.end;
    return address;
}

/* A heap is aligned to the size that it reserves: 64 MiB, or four huge pages. Returns that size. */
static uint64_t heap_alignment(struct target *target, const struct glibc_arena *arena)
{
    static const uint64_t choices[] = {64 << 20, 8 << 20, UINT64_C(4) << 30};
    for (size_t i = 0; i < LENGTH_OF(choices); i++) {
        uint64_t start = arena->top & -choices[i];
        if (arena->address % choices[i] < TARGET_PAGE_BYTES &&
            target_word(target, start + HEAP_ARENA) == arena->address &&
            arena->top - start < target_word(target, start + HEAP_BYTES))
            return choices[i];
    }
    return 0;
}

static char *walk_heaps(struct glibc_heap *heap, struct read_buffer *buffer,
                        const struct glibc_arena *arena)
{
    struct target *target = buffer->target;
    uint64_t alignment = heap_alignment(target, arena), found_bytes = 0;
    /* The arena itself lies just after the header of its first heap. */
    uint64_t header_bytes = arena->address % TARGET_PAGE_BYTES;
    for (uint64_t start = arena->top & -alignment; found_bytes < arena->system_bytes;
         start = target_word(target, start + HEAP_PREVIOUS)) {
        uint64_t bytes = target_word(target, start + HEAP_BYTES), first = start + header_bytes;
        if (start == 0 || start % alignment != 0 || bytes == 0 || bytes > alignment ||
            target_word(target, start + HEAP_ARENA) != arena->address)
            return must_format("the heap is corrupted: the arena at %#" PRIx64
                               " has lost its memory",
                               arena->address);
        struct chunk_run run = {first == arena->address ? roundup(first + arena->bytes, 16) : first,
                                start + bytes, .top = arena->top};
        if (!walk_run(heap, buffer, &run) || run.end != run.limit)
            return broken_run(&run);
        spans_add(heap->own, (struct span){start, start + bytes});
        found_bytes += bytes;
    }
    heap->found.arena_bytes += found_bytes;
    return NULL;
}

/* Takes the run that begins at an address, if one does. Nothing comes before its first chunk. */
static bool try_run(struct glibc_heap *heap, struct read_buffer *buffer, struct chunk_run *run)
{
    const uint64_t *header = read_buffer_get(
        buffer, (struct span){run->start, run->start + CHUNK_HEADER_BYTES}, run->start + 256);
    if (header[0] != 0 || (header[1] & 15) != PREVIOUS_IN_USE || !walk_run(NULL, buffer, run) ||
        run->end % TARGET_PAGE_BYTES != 0)
        return false;
    walk_run(heap, buffer, run);
    spans_add(heap->own, (struct span){run->start, run->end});
    return true;
}

/* The arena grows by brk(). If the program calls that too, it counts the program's memory as its
 * own, puts a fencepost before it and goes on after it. */
static char *walk_break(struct glibc_heap *heap, struct read_buffer *buffer,
                        const struct glibc_arena *arena)
{
    uint64_t end =
        arena->top + (target_word(buffer->target, arena->top + 8) & ~(uint64_t)CHUNK_FLAGS);
    struct chunk_run run = {roundup(end - arena->system_bytes, 16), end, .top = arena->top};
    if (end < arena->top || end < arena->system_bytes ||
        glibc_anonymous_end(buffer->target, run.start, end) < end) {
        run.end = arena->top;
        return broken_run(&run);
    }
    if (!walk_run(heap, buffer, &run))
        return broken_run(&run);
    spans_add(heap->own, (struct span){run.start, run.end});
    for (struct chunk_run last = run; !last.has_top; last = run) {
        for (run.start = last.end; !try_run(heap, buffer, &run); run.start += 16)
            if (run.start >= arena->top)
                return broken_run(&last);
    }
    heap->found.arena_bytes += arena->system_bytes;
    return NULL;
}

void glibc_look_at_pages(struct glibc_heap *heap, void *context,
                         uint64_t (*look)(struct glibc_heap *heap, uint64_t page, void *context))
{
    struct target *target = heap->target;
    struct spans owned = {0};
    spans_add_all(&owned, heap->own);
    spans_add_all(&owned, &heap->layout->known);
    spans_add_all(&owned, &heap->layout->dead);
    uint64_t page = 0;
    for (size_t i = 0; i < target->region_count; i++) {
        struct span rest = target->regions[i].span, gap, piece;
        while (target->regions[i].is_anonymous && spans_next_gap(&owned, &rest, &gap)) {
            for (; gap.start = MAX(gap.start, page), target_next_written(target, &gap, &piece);) {
                page = MAX(page, roundup(piece.start, TARGET_PAGE_BYTES));
                while (page < piece.end) {
                    uint64_t taken = look(heap, page, context);
                    page = taken ? taken : page + TARGET_PAGE_BYTES;
                }
            }
        }
    }
    spans_free(&owned);
}

/* brk() has failed it, as it always does in a second libc, and it has gone on in mappings. */
static bool is_scattered(const struct glibc_arena *arena)
{
    return arena->libc && !arena->is_contiguous;
}

static uint64_t look_for_run(struct glibc_heap *heap, uint64_t page, void *buffer)
{
    struct chunk_run run = {page, glibc_anonymous_end(heap->target, page, UINT64_MAX),
                            .top = UINT64_MAX};
    for (size_t i = 0; i < heap->arena_count; i++)
        if (is_scattered(&heap->arenas[i]) && heap->arenas[i].top >= page)
            run.top = MIN(run.top, heap->arenas[i].top);
    if (!try_run(heap, buffer, &run))
        return 0;
    heap->found.arena_bytes += run.end - run.start;
    return run.end;
}

char *glibc_walk_arenas(struct glibc_heap *heap)
{
    struct read_buffer *buffer = read_buffer_create(heap->target);
    char *problem = NULL;
    bool has_scattered = false;
    for (size_t i = 0; !problem && i < heap->arena_count; i++) {
        const struct glibc_arena *arena = &heap->arenas[i];
        spans_add(heap->own, (struct span){arena->address, arena->address + arena->bytes});
        if (!arena->libc)
            problem = walk_heaps(heap, buffer, arena);
        else if (is_scattered(arena))
            has_scattered = true;
        else if (arena->system_bytes > 0)
            problem = walk_break(heap, buffer, arena);
    }
    /* These have to be looked for, so the others' memory is ruled out first. */
    if (!problem && has_scattered)
        glibc_look_at_pages(heap, buffer, look_for_run);
    free(buffer);
    return problem;
}
