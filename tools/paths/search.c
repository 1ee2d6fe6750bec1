#include "tools/paths/search.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SMALL_BLOCK_BYTES = 2048,
    MOST_PACKED_BYTES = SMALL_BLOCK_BYTES / 8 * 7 + 1, /* of one block */
    FIXED_BYTES_PER_PARCEL = 19,
    LEAST_BUDGET_PER_PARCEL = 6,
    LEAST_BUDGET_BYTES = 8 << 20,
    LOOKAHEAD = 8,
};

/* A link's `spare` says where the block's pointers are packed, unless it is this. */
#define NOT_PACKED UINT32_MAX

/* Runtimes keep tags in the bits above these. */
#define ADDRESS_MASK ((UINT64_C(1) << 47) - 1)

/* A pointer is doubtful if it is tagged, or points at a block's last word. glibc's own links look
 * like that, and linger in memory that the program has not overwritten. Such a pointer keeps a
 * block like any other, but explains it only if nothing else does. */
struct edge {
    uint32_t target;
    bool is_doubtful;
};

struct run {
    struct search search;
    struct viewport *viewport;
    /* For each pointer, two numbers: the words since the last one, above the bit of doubt; and the
     * distance to its target, in parcels. A zero ends a block. */
    uint8_t *packed;
    size_t packed_bytes, budget_bytes;
    uint32_t *queue; /* has room for every parcel */
    size_t head, tail;
    uint32_t *doubted;
    size_t doubted_count, doubted_capacity;
};

/* Most words are no pointers, and fail this. */
static inline bool may_point(struct span bounds, uint64_t value)
{
    return (value & ADDRESS_MASK) - bounds.start < bounds.end - bounds.start;
}

static inline bool find_edge(struct parcels *parcels, uint64_t value, struct edge *edge)
{
    unsigned left_bytes;
    edge->target = parcels_find(parcels, value & ADDRESS_MASK, &left_bytes);
    if (edge->target == NO_PARCEL || left_bytes == 0)
        return false;
    edge->is_doubtful = left_bytes <= 8 || value > ADDRESS_MASK;
    return true;
}

static inline uint8_t *put_number(uint8_t *out, uint32_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = number | 0x80;
    *out++ = number;
    return out;
}

static inline uint32_t take_number(const uint8_t **in)
{
    uint32_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*in)++;
        number |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* Each pointer's lookup is a cache miss. Asking for all of a viewport's at once overlaps those. */
static const uint64_t *show_block(struct run *run, struct span block, uint64_t limit)
{
    struct viewport *viewport = run->viewport;
    uint64_t shown = viewport->span.start;
    const uint64_t *words = viewport_show(viewport, block, limit);
    if (viewport->span.start == shown)
        return words;
    const struct span bounds = run->search.parcels->bounds;
    for (size_t i = 0, count = (viewport->span.end - viewport->span.start) / 8; i < count; i++)
        if (may_point(bounds, words[i]))
            parcels_prefetch(run->search.parcels, words[i]);
    return words;
}

/* Returns the place. The first byte of all is a zero, which blocks without pointers share. */
static uint32_t pack_block(struct run *run, struct parcel parcel, uint64_t limit)
{
    struct parcels *parcels = run->search.parcels;
    const struct span bounds = parcels->bounds;
    const uint64_t *words = show_block(run, parcel.block, limit);
    uint8_t *start = run->packed + run->packed_bytes, *out = start;
    uint32_t count = (parcel.block.end - parcel.block.start) / 8, passed = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct edge edge;
        if (!may_point(bounds, words[i]) || span_holds(parcel.block, words[i]) ||
            !find_edge(parcels, words[i], &edge))
            continue;
        bool is_back = edge.target < parcel.number;
        uint32_t distance = is_back ? parcel.number - edge.target : edge.target - parcel.number;
        out = put_number(out, (i + 1 - passed) << 1 | edge.is_doubtful);
        out = put_number(out, distance << 1 | is_back);
        passed = i + 1;
    }
    if (out == start)
        return 0;
    *out++ = 0;
    run->packed_bytes = out - run->packed;
    return start - run->packed;
}

static void pack_extent(struct run *run, const struct extent *extent)
{
    struct search *search = &run->search;
    for (struct parcel parcel = {0}; parcels_next(extent, &parcel);) {
        enum parcel_kind kind = search->parcels->kinds[parcel.number];
        uint64_t bytes = parcel.block.end - parcel.block.start;
        search->sizes[parcel.number] = bytes / PARCEL_GRAIN_BYTES;
        if (kind != PARCEL_BLOCK && kind != PARCEL_ROOT)
            continue;
        bool fits = bytes <= SMALL_BLOCK_BYTES && run->packed_bytes < run->budget_bytes;
        search->links[parcel.number].spare =
            fits ? pack_block(run, parcel, extent->span.end) : NOT_PACKED;
    }
}

static void enqueue(struct run *run, uint32_t parcel)
{
    run->search.marks[parcel] |= MARK_REACHED;
    run->queue[run->tail++] = parcel;
}

static inline void follow(struct run *run, uint32_t parent, uint32_t word, struct edge edge)
{
    struct search *search = &run->search;
    uint8_t *mark = &search->marks[edge.target];
    if (*mark & (edge.is_doubtful ? MARK_REACHED | MARK_DOUBTED : MARK_REACHED) ||
        search->parcels->kinds[edge.target] == PARCEL_FREE)
        return;
    search->links[edge.target].parent = parent;
    search->links[edge.target].word = word;
    if (!edge.is_doubtful) {
        enqueue(run, edge.target);
        return;
    }
    *mark |= MARK_DOUBTED;
    run->doubted = must_grow(run->doubted, &run->doubted_capacity, run->doubted_count + 1,
                             sizeof *run->doubted);
    run->doubted[run->doubted_count++] = edge.target;
}

static void follow_words(struct run *run, uint32_t parent, uint32_t first, const uint64_t *words,
                         size_t count)
{
    const struct span bounds = run->search.parcels->bounds;
    struct edge edge;
    for (size_t i = 0; i < count; i++)
        if (may_point(bounds, words[i]) && find_edge(run->search.parcels, words[i], &edge))
            follow(run, parent, first + i, edge);
}

static void follow_piece(struct run *run, uint32_t parent, uint64_t origin, struct span piece)
{
    while (piece.start < piece.end) {
        struct span part = {piece.start, MIN(piece.end, piece.start + VIEWPORT_BYTES)};
        follow_words(run, parent, (part.start - origin) / 8, viewport_show(run->viewport, part, 0),
                     (part.end - part.start) / 8);
        piece.start = part.end;
    }
}

static void follow_written(struct run *run, uint32_t parent, struct span span)
{
    for (struct span rest = span, piece; frozen_next_written(run->search.frozen, &rest, &piece);)
        follow_piece(run, parent, span.start, piece);
}

static inline void follow_block(struct run *run, uint32_t parcel)
{
    uint32_t place = run->search.links[parcel].spare;
    if (place == NOT_PACKED) {
        struct span block = parcels_get(run->search.parcels, parcel).block;
        if (block.end - block.start > VIEWPORT_BYTES)
            follow_written(run, parcel, block);
        else
            follow_piece(run, parcel, block.start, block);
        return;
    }
    const uint8_t *in = run->packed + place;
    for (uint32_t passed = 0, step; (step = take_number(&in)) != 0;) {
        uint32_t distance = take_number(&in);
        uint32_t target = distance & 1 ? parcel - (distance >> 1) : parcel + (distance >> 1);
        passed += step >> 1;
        follow(run, parcel, passed - 1, (struct edge){target, step & 1});
    }
}

static void drain_queue(struct run *run)
{
    const struct link *links = run->search.links;
    while (run->head < run->tail) {
        if (run->tail - run->head > 2 * LOOKAHEAD) {
            __builtin_prefetch(&links[run->queue[run->head + 2 * LOOKAHEAD]]);
            uint32_t place = links[run->queue[run->head + LOOKAHEAD]].spare;
            __builtin_prefetch(run->packed + (place == NOT_PACKED ? 0 : place));
        }
        follow_block(run, run->queue[run->head++]);
    }
    run->head = run->tail = 0;
}

static void follow_roots(struct run *run, enum root_rank rank)
{
    const struct roots *roots = run->search.roots;
    for (uint32_t i = 0; i < roots->count; i++) {
        const struct root_group *group = &roots->groups[i];
        if (group->rank != rank)
            continue;
        follow_words(run, PARENT_IS_ROOT | i, 0, group->values, group->value_count);
        follow_written(run, PARENT_IS_ROOT | i, group->span);
    }
    drain_queue(run);
}

/* They come after the variables, which may say more of them. */
static void follow_root_blocks(struct run *run)
{
    const struct parcels *parcels = run->search.parcels;
    for (uint32_t parcel = 0; parcel < parcels->count; parcel++)
        if (parcels->kinds[parcel] >= PARCEL_ROOT)
            follow(run, PARENT_NONE, 0, (struct edge){.target = parcel});
    drain_queue(run);
}

static void follow_doubted(struct run *run)
{
    for (size_t i = 0; i < run->doubted_count; i++) {
        if (!(run->search.marks[run->doubted[i]] & MARK_REACHED))
            enqueue(run, run->doubted[i]);
        drain_queue(run);
    }
}

/* With it, the whole search takes under a third of the heap's size, unless the blocks are tiny.
 */
static size_t budget_for(const struct parcels *parcels)
{
    uint64_t share = parcels->bytes / 7 * 2, fixed = parcels->count * FIXED_BYTES_PER_PARCEL;
    uint64_t least = MAX(LEAST_BUDGET_BYTES, parcels->count * LEAST_BUDGET_PER_PARCEL);
    return MIN(MAX(share - MIN(share, fixed), least), NOT_PACKED - MOST_PACKED_BYTES);
}

void search_run(struct search *search)
{
    const struct parcels *parcels = search->parcels;
    search->marks = must_alloc(parcels->count, sizeof *search->marks);
    search->links = must_alloc(parcels->count, sizeof *search->links);
    search->sizes = must_alloc(parcels->count, sizeof *search->sizes);
    struct run run = {
        .search = *search,
        .viewport = viewport_create(search->frozen),
        .packed_bytes = 1,
        .budget_bytes = budget_for(parcels),
        .queue = must_alloc(parcels->count, sizeof *run.queue),
    };
    run.packed = must_alloc(run.budget_bytes + MOST_PACKED_BYTES, 1);
    for (size_t i = 0; i < parcels->extent_count; i++)
        pack_extent(&run, &parcels->extents[i]);

    for (enum root_rank rank = 0; rank < ROOT_RANKS; rank++) {
        follow_roots(&run, rank);
        if (rank == RANK_TLS)
            follow_root_blocks(&run);
    }
    follow_doubted(&run);
    free(run.viewport);
    free(run.packed);
    free(run.queue);
    free(run.doubted);
}

void search_free(struct search *search)
{
    free(search->marks);
    free(search->links);
    free(search->sizes);
}
