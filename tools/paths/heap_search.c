#include "tools/paths/heap_search.h"

#include "tools/support/memory.h"

#include <stdlib.h>

enum {
    SMALL_BLOCK_BYTES = 2048,
    MOST_PACKED_BYTES = SMALL_BLOCK_BYTES / 8 * 7 + 1, /* of one block */
    FIXED_BYTES_PER_BLOCK = 19,
    LEAST_BUDGET_PER_BLOCK = 6,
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
struct reference {
    uint32_t target;
    bool is_doubtful;
};

struct traversal {
    struct heap_search search;
    struct read_buffer *buffer;
    /* For each pointer, two numbers: the words since the last one, with `is_doubtful` as the lowest
     * bit; and the distance to its target, in blocks. A zero ends a block. */
    uint8_t *packed;
    size_t packed_bytes, budget_bytes;
    uint32_t *queue; /* has room for every block */
    size_t head, tail;
    uint32_t *doubted;
    size_t doubted_count, doubted_capacity;
};

/* Most words are no pointers, and fail this. */
static inline bool may_point(struct span bounds, uint64_t value)
{
    return (value & ADDRESS_MASK) - bounds.start < bounds.end - bounds.start;
}

static inline bool find_reference(struct block_index *blocks, uint64_t value,
                                  struct reference *reference)
{
    enum block_part part;
    reference->target = block_index_find(blocks, value & ADDRESS_MASK, &part);
    if (reference->target == NO_BLOCK || part == PART_TAIL)
        return false;
    reference->is_doubtful = part == PART_LAST_WORD || value > ADDRESS_MASK;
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

/* Each pointer's lookup is a cache miss. Asking for all of a buffer's at once overlaps those. */
static const uint64_t *read_block(struct traversal *walk, struct span block, uint64_t limit)
{
    struct read_buffer *buffer = walk->buffer;
    uint64_t before = buffer->span.start;
    const uint64_t *words = read_buffer_get(buffer, block, limit);
    if (buffer->span.start == before)
        return words;
    const struct span bounds = walk->search.blocks->bounds;
    for (size_t i = 0, count = (buffer->span.end - buffer->span.start) / 8; i < count; i++)
        if (may_point(bounds, words[i]))
            block_index_prefetch(walk->search.blocks, words[i]);
    return words;
}

/* Returns the offset in `packed`. Blocks without pointers share offset 0, which holds a zero. */
static uint32_t pack_block(struct traversal *walk, struct indexed_block block, uint64_t limit)
{
    struct block_index *blocks = walk->search.blocks;
    const struct span bounds = blocks->bounds;
    const uint64_t *words = read_block(walk, block.span, limit);
    uint8_t *start = walk->packed + walk->packed_bytes, *out = start;
    uint32_t count = (block.span.end - block.span.start) / 8, passed = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct reference reference;
        if (!may_point(bounds, words[i]) || span_holds(block.span, words[i]) ||
            !find_reference(blocks, words[i], &reference))
            continue;
        bool is_back = reference.target < block.number;
        uint32_t distance =
            is_back ? block.number - reference.target : reference.target - block.number;
        out = put_number(out, (i + 1 - passed) << 1 | reference.is_doubtful);
        out = put_number(out, distance << 1 | is_back);
        passed = i + 1;
    }
    if (out == start)
        return 0;
    *out++ = 0;
    walk->packed_bytes = out - walk->packed;
    return start - walk->packed;
}

static void pack_extent(struct traversal *walk, const struct heap_extent *extent)
{
    struct heap_search *search = &walk->search;
    for (struct indexed_block block = {0}; block_index_next(extent, &block);) {
        enum block_kind kind = search->blocks->kinds[block.number];
        uint64_t bytes = block.span.end - block.span.start;
        search->sizes[block.number] = bytes >> extent->grain_bits;
        if (kind != BLOCK_USED && kind != BLOCK_ROOT)
            continue;
        bool fits = bytes <= SMALL_BLOCK_BYTES && walk->packed_bytes < walk->budget_bytes;
        search->links[block.number].spare =
            fits ? pack_block(walk, block, extent->span.end) : NOT_PACKED;
    }
}

static void enqueue(struct traversal *walk, uint32_t block)
{
    walk->search.marks[block] |= MARK_REACHED;
    walk->queue[walk->tail++] = block;
}

static inline void follow(struct traversal *walk, uint32_t parent, uint32_t word,
                          struct reference reference)
{
    struct heap_search *search = &walk->search;
    uint8_t *mark = &search->marks[reference.target];
    if (*mark & (reference.is_doubtful ? MARK_REACHED | MARK_DOUBTED : MARK_REACHED) ||
        search->blocks->kinds[reference.target] == BLOCK_FREE)
        return;
    search->links[reference.target].parent = parent;
    search->links[reference.target].word = word;
    if (!reference.is_doubtful) {
        enqueue(walk, reference.target);
        return;
    }
    *mark |= MARK_DOUBTED;
    APPEND(walk->doubted, walk->doubted_count, walk->doubted_capacity, reference.target);
}

static void follow_words(struct traversal *walk, uint32_t parent, uint32_t first,
                         const uint64_t *words, size_t count)
{
    const struct span bounds = walk->search.blocks->bounds;
    struct reference reference;
    for (size_t i = 0; i < count; i++)
        if (may_point(bounds, words[i]) &&
            find_reference(walk->search.blocks, words[i], &reference))
            follow(walk, parent, first + i, reference);
}

static void follow_piece(struct traversal *walk, uint32_t parent, uint64_t origin,
                         struct span piece)
{
    while (piece.start < piece.end) {
        struct span part = {piece.start, MIN(piece.end, piece.start + READ_BUFFER_BYTES)};
        follow_words(walk, parent, (part.start - origin) / 8,
                     read_buffer_get(walk->buffer, part, 0), (part.end - part.start) / 8);
        piece.start = part.end;
    }
}

static void follow_written(struct traversal *walk, uint32_t parent, struct span span)
{
    for (struct span rest = span, piece; target_next_written(walk->search.target, &rest, &piece);)
        follow_piece(walk, parent, span.start, piece);
}

static inline void follow_block(struct traversal *walk, uint32_t block)
{
    uint32_t place = walk->search.links[block].spare;
    if (place == NOT_PACKED) {
        struct span span = block_index_get(walk->search.blocks, block).span;
        if (span.end - span.start > READ_BUFFER_BYTES)
            follow_written(walk, block, span);
        else
            follow_piece(walk, block, span.start, span);
        return;
    }
    const uint8_t *in = walk->packed + place;
    for (uint32_t passed = 0, step; (step = take_number(&in)) != 0;) {
        uint32_t distance = take_number(&in);
        uint32_t target = distance & 1 ? block - (distance >> 1) : block + (distance >> 1);
        passed += step >> 1;
        follow(walk, block, passed - 1, (struct reference){target, step & 1});
    }
}

static void drain_queue(struct traversal *walk)
{
    const struct parent_link *links = walk->search.links;
    while (walk->head < walk->tail) {
        if (walk->tail - walk->head > 2 * LOOKAHEAD) {
            __builtin_prefetch(&links[walk->queue[walk->head + 2 * LOOKAHEAD]]);
            uint32_t place = links[walk->queue[walk->head + LOOKAHEAD]].spare;
            __builtin_prefetch(walk->packed + (place == NOT_PACKED ? 0 : place));
        }
        follow_block(walk, walk->queue[walk->head++]);
    }
    walk->head = walk->tail = 0;
}

static void follow_roots(struct traversal *walk, enum root_rank rank)
{
    const struct root_set *roots = walk->search.roots;
    for (uint32_t i = 0; i < roots->count; i++) {
        const struct root_group *group = &roots->groups[i];
        if (group->rank != rank)
            continue;
        follow_words(walk, PARENT_IS_ROOT | i, 0, group->values, group->value_count);
        follow_written(walk, PARENT_IS_ROOT | i, group->span);
    }
    drain_queue(walk);
}

/* These come after the variables, so that one that a variable points to is named by it. */
static void follow_root_blocks(struct traversal *walk)
{
    const struct block_index *blocks = walk->search.blocks;
    for (uint32_t block = 0; block < blocks->count; block++)
        if (blocks->kinds[block] >= BLOCK_ROOT)
            follow(walk, PARENT_NONE, 0, (struct reference){.target = block});
    drain_queue(walk);
}

static void follow_doubted(struct traversal *walk)
{
    for (size_t i = 0; i < walk->doubted_count; i++) {
        if (!(walk->search.marks[walk->doubted[i]] & MARK_REACHED))
            enqueue(walk, walk->doubted[i]);
        drain_queue(walk);
    }
}

/* The budget keeps the whole search under a third of the heap's size, unless blocks are tiny. */
static size_t budget_for(const struct block_index *blocks)
{
    uint64_t share = blocks->bytes / 7 * 2, fixed = blocks->count * FIXED_BYTES_PER_BLOCK;
    uint64_t least = MAX(LEAST_BUDGET_BYTES, blocks->count * LEAST_BUDGET_PER_BLOCK);
    return MIN(MAX(share - MIN(share, fixed), least), NOT_PACKED - MOST_PACKED_BYTES);
}

void heap_search_run(struct heap_search *search)
{
    const struct block_index *blocks = search->blocks;
    search->marks = must_alloc(blocks->count, sizeof *search->marks);
    search->links = must_alloc(blocks->count, sizeof *search->links);
    search->sizes = must_alloc(blocks->count, sizeof *search->sizes);
    struct traversal walk = {
        .search = *search,
        .buffer = read_buffer_create(search->target),
        .packed_bytes = 1,
        .budget_bytes = budget_for(blocks),
        .queue = must_alloc(blocks->count, sizeof *walk.queue),
    };
    walk.packed = must_alloc(walk.budget_bytes + MOST_PACKED_BYTES, 1);
    for (size_t i = 0; i < blocks->extent_count; i++)
        pack_extent(&walk, &blocks->extents[i]);

    for (enum root_rank rank = 0; rank < ROOT_RANKS; rank++) {
        follow_roots(&walk, rank);
        if (rank == RANK_TLS)
            follow_root_blocks(&walk);
    }
    follow_doubted(&walk);
    free(walk.buffer);
    free(walk.packed);
    free(walk.queue);
    free(walk.doubted);
}

void heap_search_free(struct heap_search *search)
{
    free(search->marks);
    free(search->links);
    free(search->sizes);
}
