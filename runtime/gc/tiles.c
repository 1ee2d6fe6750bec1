#include "runtime/gc/tiles.h"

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

static void relist(struct tiles *tiles, struct segment *segment)
{
    unlist(segment);
    if (!segment->free_tiles)
        return;
    struct segment **list = &tiles->roomy[longest_row(segment->free_tiles)];
    segment->next_roomy = *list;
    segment->back_roomy = list;
    if (*list)
        (*list)->back_roomy = &segment->next_roomy;
    *list = segment;
}

static bool map_segment(struct tiles *tiles)
{
    if (!stack_reserve(&tiles->untouched, 1))
        return false;
    void *segment = os_map_aligned(SEGMENT_BYTES);
    if (!segment)
        return false;
    tiles->free += SEGMENT_TILES;
    return stack_push(&tiles->untouched, (uintptr_t)segment);
}

static bool ensure_free(struct tiles *tiles, size_t count)
{
    while (tiles->free < count)
        if (!map_segment(tiles))
            return false;
    return true;
}

bool tiles_promise(struct tiles *tiles, size_t count)
{
    if (!ensure_free(tiles, count))
        return false;
    tiles->promised = count;
    return true;
}

size_t tiles_drop_spares(struct tiles *tiles, size_t bytes)
{
    size_t dropped_bytes = 0;
    while (dropped_bytes < bytes && tiles->spares.bytes > 0) {
        struct segment *segment = large_take_longest_spare(&tiles->spares);
        dropped_bytes += segment->huge_bytes;
        os_unmap(segment, segment->huge_bytes);
    }
    tiles->held_bytes -= dropped_bytes;
    return dropped_bytes;
}

/* Here and for a large object, spares make way for new memory, so they never raise the peak. */
static void open_segment(struct tiles *tiles, struct segment *segment)
{
    tiles_drop_spares(tiles, SEGMENT_BYTES);
    segment->free_tiles = segment->held_tiles = SEGMENT_ALL_TILES;
    tiles->held_bytes += SEGMENT_BYTES;
    segment_map_set(tiles->map, segment, true);
    tiles_keep(tiles, segment, false);
}

void tiles_warm(struct tiles *tiles, size_t wanted, pthread_mutex_t *lock)
{
    size_t untouched = tiles->untouched.count;
    if (untouched == 0 || tiles->free - untouched * SEGMENT_TILES >= wanted)
        return;
    struct segment *segment = (struct segment *)stack_pop(&tiles->untouched);
    pthread_mutex_unlock(lock);
    os_populate(segment, SEGMENT_BYTES);
    pthread_mutex_lock(lock);
    open_segment(tiles, segment);
}

/* The tightest fit, so that emptier segments get the chance to empty altogether. */
static struct segment *find_room(struct tiles *tiles, size_t count)
{
    for (size_t row = count; row <= SEGMENT_TILES; row++)
        if (tiles->roomy[row])
            return tiles->roomy[row];
    if (!tiles->untouched.count && !map_segment(tiles))
        return NULL;
    open_segment(tiles, (struct segment *)stack_pop(&tiles->untouched));
    return tiles->roomy[SEGMENT_TILES];
}

static void trim_segment(struct tiles *tiles, struct segment *segment)
{
    uint64_t idle = segment->free_tiles & segment->held_tiles;
    segment->held_tiles &= ~idle;
    tiles->held_bytes -= count_bits(idle) * TILE_BYTES;
    while (idle) {
        unsigned first = (unsigned)__builtin_ctzll(idle);
        unsigned count = (unsigned)__builtin_ctzll(~(idle >> first));
        os_release(segment->data + (size_t)first * TILE_WORDS, (size_t)count * TILE_BYTES);
        idle &= ~tile_mask(first, count);
    }
}

static struct span *take_row(struct tiles *tiles, size_t count)
{
    struct segment *segment = find_room(tiles, count);
    if (!segment)
        return NULL;
    unsigned first = first_row(segment->free_tiles, count);
    uint64_t row = tile_mask(first, count);
    tiles->held_bytes += count_bits(row & ~segment->held_tiles) * TILE_BYTES;
    tiles->used_bytes += count * TILE_BYTES;
    tiles->free -= count;
    segment->held_tiles |= row;
    segment->free_tiles &= ~row;
    relist(tiles, segment);
    if (tiles->frugal && longest_row(segment->free_tiles) < count)
        trim_segment(tiles, segment);
    for (size_t i = 0; i < count; i++)
        segment->spans[first + i] = (struct span){.first_tile = first, .tiles = count};
    return &segment->spans[first];
}

static struct span *take_large(struct tiles *tiles, size_t count)
{
    struct segment *segment = large_take_spare(&tiles->spares, count);
    if (!segment) {
        tiles_drop_spares(tiles, count * TILE_BYTES);
        segment = large_map(count);
        if (!segment)
            return NULL;
        tiles->held_bytes += segment->huge_bytes;
    }
    segment->free_tiles = 0;
    segment->spans[0] = (struct span){.tiles = SEGMENT_TILES};
    segment->next = tiles->segments;
    tiles->segments = segment;
    tiles->used_bytes += segment->huge_bytes;
    segment_map_set(tiles->map, segment, true);
    return &segment->spans[0];
}

struct span *tiles_take_promised(struct tiles *tiles)
{
    if (!tiles->free)
        os_fatal("promotion needs more room than was set aside for it");
    return take_row(tiles, 1);
}

struct span *tiles_take(struct tiles *tiles, size_t count)
{
    if (count >= LARGE_MIN_TILES)
        return take_large(tiles, count);
    return ensure_free(tiles, tiles->promised + count) ? take_row(tiles, count) : NULL;
}

void tiles_adopt(struct tiles *tiles, struct segment *segment, uint64_t used_tiles)
{
    segment->held_tiles = SEGMENT_ALL_TILES;
    segment->free_tiles = SEGMENT_ALL_TILES & ~used_tiles;
    tiles->free += count_bits(segment->free_tiles);
    tiles->used_bytes += count_bits(used_tiles) * TILE_BYTES;
    tiles->held_bytes += SEGMENT_BYTES;
    segment_map_set(tiles->map, segment, true);
    tiles_keep(tiles, segment, count_bits(used_tiles) < SEGMENT_TILES / 2);
}

void tiles_give(struct tiles *tiles, struct span *span)
{
    struct segment *segment = segment_of(span);
    segment->free_tiles |= tile_mask(span->first_tile, span->tiles);
    tiles->free += span->tiles;
    tiles->used_bytes -= segment->huge_bytes ? segment->huge_bytes : span->tiles * TILE_BYTES;
}

void tiles_keep(struct tiles *tiles, struct segment *segment, bool trim)
{
    if (trim)
        trim_segment(tiles, segment);
    relist(tiles, segment);
    segment->next = tiles->segments;
    tiles->segments = segment;
}

void tiles_unmap(struct tiles *tiles, struct segment *segment)
{
    size_t bytes = segment->huge_bytes;
    segment_map_set(tiles->map, segment, false);
    unlist(segment);
    tiles->free -= count_bits(segment->free_tiles);
    tiles->held_bytes -=
        bytes ? bytes : sizeof *segment + count_bits(segment->held_tiles) * TILE_BYTES;
    os_unmap(segment, bytes ? bytes : SEGMENT_BYTES);
}

void tiles_retire(struct tiles *tiles, struct segment *segment)
{
    segment_map_set(tiles->map, segment, false);
    if (large_keep_spare(&tiles->spares, segment))
        tiles->free -= SEGMENT_TILES;
    else
        tiles_unmap(tiles, segment);
}

void tiles_unmap_untouched(struct tiles *tiles)
{
    while (tiles->untouched.count && tiles->free >= tiles->promised + SEGMENT_TILES) {
        os_unmap((void *)stack_pop(&tiles->untouched), SEGMENT_BYTES);
        tiles->free -= SEGMENT_TILES;
    }
}

void tiles_each_segment(struct tiles *tiles, void (*visit)(struct segment *segment, void *context),
                        void *context)
{
    struct segment *lists[] = {tiles->segments, tiles->unswept};
    for (size_t i = 0; i < 2; i++)
        for (struct segment *segment = lists[i], *next; segment; segment = next) {
            next = segment->next;
            visit(segment, context);
        }
}

static void unmap_visited(struct segment *segment, void *tiles)
{
    tiles_unmap(tiles, segment);
}

void tiles_free(struct tiles *tiles)
{
    tiles->promised = 0;
    tiles_drop_spares(tiles, SIZE_MAX);
    tiles_unmap_untouched(tiles);
    tiles_each_segment(tiles, unmap_visited, tiles);
    stack_free(&tiles->untouched);
    os_unmap(tiles->map, SEGMENT_MAP_BYTES);
}
