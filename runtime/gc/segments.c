#include "runtime/gc/segments.h"

static size_t count_bits(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits);
}

static unsigned longest_row(uint64_t bits)
{
    unsigned longest = 0;
    while (bits) {
        bits >>= __builtin_ctzll(bits);
        unsigned row = (unsigned)__builtin_ctzll(~bits);
        longest = row > longest ? row : longest;
        bits >>= row;
    }
    return longest;
}

static unsigned first_row(uint64_t bits, size_t length)
{
    while (--length)
        bits &= bits >> 1;
    return (unsigned)__builtin_ctzll(bits);
}

static void unlist(struct segment *segment)
{
    if (!segment->back_roomy)
        return;
    *segment->back_roomy = segment->next_roomy;
    if (segment->next_roomy)
        segment->next_roomy->back_roomy = segment->back_roomy;
    segment->back_roomy = NULL;
}

static void relist(struct blocks *blocks, struct segment *segment)
{
    unlist(segment);
    if (!segment->free_blocks)
        return;
    struct segment **list = &blocks->roomy[longest_row(segment->free_blocks)];
    segment->next_roomy = *list;
    segment->back_roomy = list;
    if (*list)
        (*list)->back_roomy = &segment->next_roomy;
    *list = segment;
}

static bool map_segment(struct blocks *blocks)
{
    if (!stack_reserve(&blocks->untouched, 1))
        return false;
    void *segment = os_map_aligned(SEGMENT_BYTES);
    if (!segment)
        return false;
    blocks->free += SEGMENT_BLOCKS;
    return stack_push(&blocks->untouched, (uintptr_t)segment);
}

static bool ensure_free(struct blocks *blocks, size_t count)
{
    while (blocks->free < count)
        if (!map_segment(blocks))
            return false;
    return true;
}

bool blocks_promise(struct blocks *blocks, size_t count)
{
    if (!ensure_free(blocks, count))
        return false;
    blocks->promised = count;
    return true;
}

static void open_segment(struct blocks *blocks, struct segment *segment)
{
    segment->free_blocks = segment->held_blocks = SEGMENT_ALL_BLOCKS;
    blocks->held_bytes += SEGMENT_BYTES;
    blocks_keep(blocks, segment, false);
}

void blocks_warm(struct blocks *blocks, size_t wanted, pthread_mutex_t *lock)
{
    size_t untouched = blocks->untouched.count;
    if (untouched == 0 || blocks->free - untouched * SEGMENT_BLOCKS >= wanted)
        return;
    struct segment *segment = (struct segment *)stack_pop(&blocks->untouched);
    pthread_mutex_unlock(lock);
    os_populate(segment, SEGMENT_BYTES);
    pthread_mutex_lock(lock);
    open_segment(blocks, segment);
}

/* The tightest fit, so that emptier segments get the chance to empty altogether. */
static struct segment *find_room(struct blocks *blocks, size_t count)
{
    for (size_t row = count; row <= SEGMENT_BLOCKS; row++)
        if (blocks->roomy[row])
            return blocks->roomy[row];
    if (!blocks->untouched.count && !map_segment(blocks))
        return NULL;
    open_segment(blocks, (struct segment *)stack_pop(&blocks->untouched));
    return blocks->roomy[SEGMENT_BLOCKS];
}

static void trim_segment(struct blocks *blocks, struct segment *segment)
{
    uint64_t idle = segment->free_blocks & segment->held_blocks;
    segment->held_blocks &= ~idle;
    blocks->held_bytes -= count_bits(idle) * BLOCK_BYTES;
    while (idle) {
        unsigned first = (unsigned)__builtin_ctzll(idle);
        unsigned count = (unsigned)__builtin_ctzll(~(idle >> first));
        os_release(segment->data + (size_t)first * BLOCK_WORDS, (size_t)count * BLOCK_BYTES);
        idle &= ~block_mask(first, count);
    }
}

static struct span *take_row(struct blocks *blocks, size_t count)
{
    struct segment *segment = find_room(blocks, count);
    if (!segment)
        return NULL;
    unsigned first = first_row(segment->free_blocks, count);
    uint64_t row = block_mask(first, count);
    blocks->held_bytes += count_bits(row & ~segment->held_blocks) * BLOCK_BYTES;
    blocks->used_bytes += count * BLOCK_BYTES;
    blocks->free -= count;
    segment->held_blocks |= row;
    segment->free_blocks &= ~row;
    relist(blocks, segment);
    if (blocks->frugal && longest_row(segment->free_blocks) < count)
        trim_segment(blocks, segment);
    for (size_t i = 0; i < count; i++)
        segment->spans[first + i] = (struct span){.first_block = first, .blocks = count};
    return &segment->spans[first];
}

static struct span *take_oversized(struct blocks *blocks, size_t count)
{
    size_t bytes = sizeof(struct segment) + count * BLOCK_BYTES;
    struct segment *segment = os_map_aligned(bytes);
    if (!segment)
        return NULL;
    segment->huge_bytes = bytes;
    segment->spans[0].blocks = SEGMENT_BLOCKS;
    segment->next = blocks->segments;
    blocks->segments = segment;
    blocks->used_bytes += bytes;
    blocks->held_bytes += bytes;
    return &segment->spans[0];
}

struct span *blocks_take_promised(struct blocks *blocks)
{
    if (!blocks->free)
        os_fatal("promotion needs more room than was set aside for it");
    return take_row(blocks, 1);
}

struct span *blocks_take(struct blocks *blocks, size_t count)
{
    if (count > SEGMENT_BLOCKS)
        return take_oversized(blocks, count);
    return ensure_free(blocks, blocks->promised + count) ? take_row(blocks, count) : NULL;
}

void blocks_give(struct blocks *blocks, struct span *span)
{
    struct segment *segment = segment_of(span);
    segment->free_blocks |= block_mask(span->first_block, span->blocks);
    blocks->free += span->blocks;
    blocks->used_bytes -= segment->huge_bytes ? segment->huge_bytes : span->blocks * BLOCK_BYTES;
}

void blocks_keep(struct blocks *blocks, struct segment *segment, bool trim)
{
    if (trim)
        trim_segment(blocks, segment);
    relist(blocks, segment);
    segment->next = blocks->segments;
    blocks->segments = segment;
}

void blocks_unmap(struct blocks *blocks, struct segment *segment)
{
    size_t bytes = segment->huge_bytes;
    unlist(segment);
    blocks->free -= count_bits(segment->free_blocks);
    blocks->held_bytes -=
        bytes ? bytes : sizeof *segment + count_bits(segment->held_blocks) * BLOCK_BYTES;
    os_unmap(segment, bytes ? bytes : SEGMENT_BYTES);
}

void blocks_unmap_untouched(struct blocks *blocks)
{
    while (blocks->untouched.count && blocks->free >= blocks->promised + SEGMENT_BLOCKS) {
        os_unmap((void *)stack_pop(&blocks->untouched), SEGMENT_BYTES);
        blocks->free -= SEGMENT_BLOCKS;
    }
}

void blocks_each_segment(struct blocks *blocks,
                         void (*visit)(struct segment *segment, void *context), void *context)
{
    struct segment *lists[] = {blocks->segments, blocks->unswept};
    for (size_t i = 0; i < 2; i++)
        for (struct segment *segment = lists[i], *next; segment; segment = next) {
            next = segment->next;
            visit(segment, context);
        }
}

static void unmap_visited(struct segment *segment, void *blocks)
{
    blocks_unmap(blocks, segment);
}

void blocks_free(struct blocks *blocks)
{
    blocks->promised = 0;
    blocks_unmap_untouched(blocks);
    blocks_each_segment(blocks, unmap_visited, blocks);
    stack_free(&blocks->untouched);
}
