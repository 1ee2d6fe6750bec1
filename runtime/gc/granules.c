#include "runtime/gc/granules.h"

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
    if (!segment->back_with_room)
        return;
    *segment->back_with_room = segment->next_with_room;
    if (segment->next_with_room)
        segment->next_with_room->back_with_room = segment->back_with_room;
    segment->back_with_room = NULL;
}

static void relist(struct granules *granules, struct segment *segment)
{
    unlist(segment);
    if (!segment->free_granules)
        return;
    struct segment **list = &granules->with_room[longest_row(segment->free_granules)];
    segment->next_with_room = *list;
    segment->back_with_room = list;
    if (*list)
        (*list)->back_with_room = &segment->next_with_room;
    *list = segment;
}

static bool map_segment(struct granules *granules)
{
    if (!word_stack_reserve(&granules->untouched, 1))
        return false;
    void *segment = os_map_aligned(SEGMENT_BYTES);
    if (!segment)
        return false;
    granules->free += SEGMENT_GRANULES;
    return word_stack_push(&granules->untouched, (uintptr_t)segment);
}

static bool ensure_free(struct granules *granules, size_t count)
{
    while (granules->free < count)
        if (!map_segment(granules))
            return false;
    return true;
}

bool granules_reserve(struct granules *granules, size_t count)
{
    if (!ensure_free(granules, count))
        return false;
    granules->reserved = count;
    return true;
}

size_t granules_drop_spares(struct granules *granules, size_t bytes)
{
    size_t dropped_bytes = 0;
    while (dropped_bytes < bytes && granules->spares.bytes > 0) {
        struct segment *segment = large_take_longest_spare(&granules->spares);
        dropped_bytes += segment->huge_bytes;
        os_unmap(segment, segment->huge_bytes);
    }
    granules->held_bytes -= dropped_bytes;
    return dropped_bytes;
}

/* Before new memory is touched, here or for a large object, as many bytes of spares are unmapped.
 * So spares never raise the peak. */
static void open_segment(struct granules *granules, struct segment *segment)
{
    granules_drop_spares(granules, SEGMENT_BYTES);
    segment->free_granules = segment->held_granules = SEGMENT_ALL_GRANULES;
    granules->held_bytes += SEGMENT_BYTES;
    segment_map_set(granules->map, segment, true);
    granules_keep(granules, segment, false);
}

void granules_prefault(struct granules *granules, size_t wanted, pthread_mutex_t *lock)
{
    size_t untouched = granules->untouched.count;
    if (untouched == 0 || granules->free - untouched * SEGMENT_GRANULES >= wanted)
        return;
    struct segment *segment = (struct segment *)word_stack_pop(&granules->untouched);
    pthread_mutex_unlock(lock);
    os_populate(segment, SEGMENT_BYTES);
    pthread_mutex_lock(lock);
    open_segment(granules, segment);
}

/* The tightest fit, so that emptier segments get the chance to empty altogether. */
static struct segment *find_room(struct granules *granules, size_t count)
{
    for (size_t row = count; row <= SEGMENT_GRANULES; row++)
        if (granules->with_room[row])
            return granules->with_room[row];
    if (!granules->untouched.count && !map_segment(granules))
        return NULL;
    open_segment(granules, (struct segment *)word_stack_pop(&granules->untouched));
    return granules->with_room[SEGMENT_GRANULES];
}

static void trim_segment(struct granules *granules, struct segment *segment)
{
    uint64_t idle = segment->free_granules & segment->held_granules;
    segment->held_granules &= ~idle;
    granules->held_bytes -= count_bits(idle) * GRANULE_BYTES;
    while (idle) {
        unsigned first = (unsigned)__builtin_ctzll(idle);
        unsigned count = (unsigned)__builtin_ctzll(~(idle >> first));
        os_release(segment->data + (size_t)first * GRANULE_WORDS, (size_t)count * GRANULE_BYTES);
        idle &= ~granule_mask(first, count);
    }
}

static struct cell_span *take_row(struct granules *granules, size_t count)
{
    struct segment *segment = find_room(granules, count);
    if (!segment)
        return NULL;
    unsigned first = first_row(segment->free_granules, count);
    uint64_t row = granule_mask(first, count);
    granules->held_bytes += count_bits(row & ~segment->held_granules) * GRANULE_BYTES;
    granules->used_bytes += count * GRANULE_BYTES;
    granules->free -= count;
    segment->held_granules |= row;
    segment->free_granules &= ~row;
    relist(granules, segment);
    if (granules->trims_ends && longest_row(segment->free_granules) < count)
        trim_segment(granules, segment);
    for (size_t i = 0; i < count; i++)
        segment->spans[first + i] = (struct cell_span){.first_granule = first, .granules = count};
    return &segment->spans[first];
}

static struct cell_span *take_large(struct granules *granules, size_t count)
{
    struct segment *segment = large_take_spare(&granules->spares, count);
    if (!segment) {
        granules_drop_spares(granules, count * GRANULE_BYTES);
        segment = large_map(count);
        if (!segment)
            return NULL;
        granules->held_bytes += segment->huge_bytes;
    }
    segment->free_granules = 0;
    segment->spans[0] = (struct cell_span){.granules = SEGMENT_GRANULES};
    segment->next = granules->segments;
    granules->segments = segment;
    granules->used_bytes += segment->huge_bytes;
    segment_map_set(granules->map, segment, true);
    return &segment->spans[0];
}

struct cell_span *granules_take_reserved(struct granules *granules)
{
    if (!granules->free)
        os_fatal("promotion needs more room than was set aside for it");
    return take_row(granules, 1);
}

struct cell_span *granules_take(struct granules *granules, size_t count)
{
    if (count >= LARGE_MIN_GRANULES)
        return take_large(granules, count);
    return ensure_free(granules, granules->reserved + count) ? take_row(granules, count) : NULL;
}

void granules_adopt(struct granules *granules, struct segment *segment, uint64_t used_granules)
{
    segment->held_granules = SEGMENT_ALL_GRANULES;
    segment->free_granules = SEGMENT_ALL_GRANULES & ~used_granules;
    granules->free += count_bits(segment->free_granules);
    granules->used_bytes += count_bits(used_granules) * GRANULE_BYTES;
    granules->held_bytes += SEGMENT_BYTES;
    segment_map_set(granules->map, segment, true);
    granules_keep(granules, segment, count_bits(used_granules) < SEGMENT_GRANULES / 2);
}

void granules_give(struct granules *granules, struct cell_span *span)
{
    struct segment *segment = segment_of(span);
    segment->free_granules |= granule_mask(span->first_granule, span->granules);
    granules->free += span->granules;
    granules->used_bytes -=
        segment->huge_bytes ? segment->huge_bytes : span->granules * GRANULE_BYTES;
}

void granules_keep(struct granules *granules, struct segment *segment, bool trim)
{
    if (trim)
        trim_segment(granules, segment);
    relist(granules, segment);
    segment->next = granules->segments;
    granules->segments = segment;
}

void granules_unmap(struct granules *granules, struct segment *segment)
{
    size_t bytes = segment->huge_bytes;
    segment_map_set(granules->map, segment, false);
    unlist(segment);
    granules->free -= count_bits(segment->free_granules);
    granules->held_bytes -=
        bytes ? bytes : sizeof *segment + count_bits(segment->held_granules) * GRANULE_BYTES;
    os_unmap(segment, bytes ? bytes : SEGMENT_BYTES);
}

void granules_retire(struct granules *granules, struct segment *segment)
{
    segment_map_set(granules->map, segment, false);
    if (large_keep_spare(&granules->spares, segment))
        granules->free -= SEGMENT_GRANULES;
    else
        granules_unmap(granules, segment);
}

void granules_unmap_untouched(struct granules *granules)
{
    while (granules->untouched.count && granules->free >= granules->reserved + SEGMENT_GRANULES) {
        os_unmap((void *)word_stack_pop(&granules->untouched), SEGMENT_BYTES);
        granules->free -= SEGMENT_GRANULES;
    }
}

void granules_each_segment(struct granules *granules,
                           void (*visit)(struct segment *segment, void *context), void *context)
{
    struct segment *lists[] = {granules->segments, granules->unswept};
    for (size_t i = 0; i < 2; i++)
        for (struct segment *segment = lists[i], *next; segment; segment = next) {
            next = segment->next;
            visit(segment, context);
        }
}

static void unmap_visited(struct segment *segment, void *granules)
{
    granules_unmap(granules, segment);
}

void granules_free(struct granules *granules)
{
    granules->reserved = 0;
    granules_drop_spares(granules, SIZE_MAX);
    granules_unmap_untouched(granules);
    granules_each_segment(granules, unmap_visited, granules);
    word_stack_free(&granules->untouched);
    os_unmap(granules->map, SEGMENT_MAP_BYTES);
}
