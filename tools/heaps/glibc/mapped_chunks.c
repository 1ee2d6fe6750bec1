/* The chunks that have a mapping to themselves. No list leads to them, so they are known by their
 * headers. Other memory, such as a JVM's heap, has pages that begin like one by chance, and
 * malloc's own totals tell when that has happened. */
#include "tools/heaps/glibc/glibc.h"

#include "tools/support/memory.h"

#include <stdlib.h>

enum {
    MOST_ALIGNMENT = 1 << 30,
    USUAL_THRESHOLD_BYTES = 128 * 1024, /* below which malloc seldom maps a chunk */
    MOST_EVIDENCE = 5,
    FEW_CHUNKS = 4,       /* false ones, for which every choice is tried */
    MOST_STEPS = 1 << 28, /* in telling the true from the false */
};

struct candidate {
    struct span mapping;
    uint64_t block;
    unsigned evidence;
    bool is_rejected, is_chosen;
};

struct candidates {
    struct candidate *items; /* by their start */
    size_t count, capacity;
    bool may_overlap;
};

/* The end of a mapping whose chunk lies `lead` bytes into it, or 0 if there is no such chunk. The
 * header's first word is that distance. 2.43 flags huge pages there, and leaves the header out of
 * the size. */
static uint64_t mapping_end(struct target *target, uint64_t page, uint64_t lead)
{
    uint64_t header[2];
    target_peek(target, page + lead, header, sizeof header);
    uint64_t end = page + lead + (header[1] & ~(uint64_t)CHUNK_FLAGS);
    end += end % TARGET_PAGE_BYTES != 0 ? CHUNK_HEADER_BYTES : 0;
    bool is_chunk = (header[0] & ~UINT64_C(1)) == lead && (header[1] & 15) == IS_MAPPED &&
                    end % TARGET_PAGE_BYTES == 0 && end > page + lead + CHUNK_HEADER_BYTES;
    return is_chunk ? end : 0;
}

static bool try_block(struct target *target, struct candidate *chunk, uint64_t block)
{
    uint64_t page = chunk->mapping.start;
    uint64_t end = mapping_end(target, page, block - CHUNK_HEADER_BYTES - page);
    if (end)
        chunk->block = block, chunk->mapping.end = end;
    return end != 0;
}

/* An aligned block has a second header further in, with only zeros before it. realloc() updates
 * that one alone, and may move the mapping so that the block is aligned to no more than a page. */
static void find_aligned_block(struct target *target, struct candidate *chunk)
{
    uint64_t page = chunk->mapping.start;
    for (uint64_t alignment = 32; alignment < TARGET_PAGE_BYTES; alignment *= 2)
        if (try_block(target, chunk, page + alignment))
            return;
    struct span rest = {page, MIN(chunk->mapping.end, page + MOST_ALIGNMENT)}, piece;
    if (target_word(target, chunk->block) != 0)
        return;
    while (target_next_written(target, &rest, &piece))
        for (uint64_t end = piece.start + TARGET_PAGE_BYTES; end <= piece.end;
             end += TARGET_PAGE_BYTES)
            if (try_block(target, chunk, end) || target_word(target, end - WORD_BYTES) != 0)
                return;
}

static uint64_t look_for_chunk(struct glibc_heap *heap, uint64_t page, void *context)
{
    struct candidates *found = context;
    struct candidate chunk = {.mapping.start = page};
    if (!try_block(heap->target, &chunk, page + CHUNK_HEADER_BYTES))
        return 0;
    find_aligned_block(heap->target, &chunk);
    struct span rest = chunk.mapping, gap;
    if (glibc_anonymous_end(heap->target, page, rest.end) < rest.end ||
        !spans_next_gap(heap->own, &rest, &gap) || gap.end != chunk.mapping.end)
        return 0;
    APPEND(found->items, found->count, found->capacity, chunk);
    return found->may_overlap ? 0 : chunk.mapping.end;
}

/* Chooses each that is not rejected and lies in no other. Returns their total. */
static struct mapped_total choose(struct candidates *found)
{
    struct mapped_total total = {0};
    uint64_t end = 0;
    for (struct candidate *it = found->items; it < found->items + found->count; it++) {
        it->is_chosen = !it->is_rejected && it->mapping.start >= end;
        if (it->is_chosen) {
            end = it->mapping.end;
            total.count++;
            total.bytes += it->mapping.end - it->mapping.start;
        }
    }
    return total;
}

/* 2.43 counts a few bytes too many. */
static bool agrees_with_malloc(const struct glibc_heap *heap, struct mapped_total total)
{
    return total.count == heap->counted.count &&
           (heap->has_fast_bins ? total.bytes == heap->counted.bytes
                                : total.bytes <= heap->counted.bytes);
}

/* The kernel joins neighbouring mappings, so a true one need not have a region to itself. */
static void weigh(const struct target *target, struct candidates *found)
{
    for (size_t i = 0; i < found->count; i++) {
        struct span span = found->items[i].mapping;
        bool is_start = target_region_at(target, span.start)->span.start == span.start ||
                        (i > 0 && found->items[i - 1].mapping.end == span.start);
        bool is_end = target_region_at(target, span.end - 1)->span.end == span.end ||
                      (i + 1 < found->count && found->items[i + 1].mapping.start == span.end);
        found->items[i].evidence =
            is_start + is_end + 3 * (span.end - span.start >= USUAL_THRESHOLD_BYTES);
    }
}

/* Where there are many too many, all but the last few are rejected by their evidence alone. */
static void reject_many(const struct glibc_heap *heap, struct candidates *found)
{
    for (unsigned evidence = 0; evidence < MOST_EVIDENCE; evidence++) {
        uint64_t count = choose(found).count;
        for (struct candidate *it = found->items; it < found->items + found->count; it++) {
            if (it->evidence <= evidence && !it->is_rejected &&
                count > heap->counted.count + FEW_CHUNKS) {
                it->is_rejected = true;
                count -= it->is_chosen;
            }
        }
    }
}

struct trial {
    const struct glibc_heap *heap;
    struct candidates *found;
    unsigned most_evidence; /* of one that may be rejected */
    uint64_t steps;
};

/* Tries to agree with malloc by rejecting up to `count` more, from the one numbered `first` on. */
static bool reject_some(struct trial *trial, size_t first, unsigned count)
{
    struct candidates *found = trial->found;
    trial->steps += found->count;
    if (agrees_with_malloc(trial->heap, choose(found)))
        return true;
    for (size_t i = first; count > 0 && i < found->count && trial->steps < MOST_STEPS; i++) {
        struct candidate *it = &found->items[i];
        if (it->is_rejected || it->evidence > trial->most_evidence)
            continue;
        it->is_rejected = true;
        if (reject_some(trial, i + 1, count - 1))
            return true;
        it->is_rejected = false;
    }
    return false;
}

/* A false chunk may cover true ones, so every page is looked at. If no choice agrees with malloc,
 * the check of the totals fails later. */
static void reject_false_chunks(struct glibc_heap *heap, struct candidates *found)
{
    found->count = 0;
    found->may_overlap = true;
    glibc_look_at_pages(heap, found, look_for_chunk);
    weigh(heap->target, found);
    reject_many(heap, found);
    struct trial trial = {heap, .found = found};
    for (; trial.most_evidence < MOST_EVIDENCE; trial.most_evidence++)
        for (unsigned count = 1; count <= FEW_CHUNKS + 2; count++)
            if (reject_some(&trial, 0, count))
                return;
}

void glibc_find_mapped_chunks(struct glibc_heap *heap)
{
    struct candidates found = {0};
    glibc_look_at_pages(heap, &found, look_for_chunk);
    if (!agrees_with_malloc(heap, choose(&found)))
        reject_false_chunks(heap, &found);
    heap->found.mapped = choose(&found);
    for (const struct candidate *it = found.items; it < found.items + found.count; it++) {
        if (!it->is_chosen)
            continue;
        block_index_begin_extent(heap->blocks, it->block, 0);
        block_index_append(heap->blocks, it->mapping.end - it->block, BLOCK_USED);
        spans_add(heap->own, it->mapping);
    }
    free(found.items);
}
