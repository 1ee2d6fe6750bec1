#include "tools/paths/heap_graph.h"

#include "tools/support/memory.h"

#include <assert.h>
#include <sys/mman.h>

static_assert(sizeof(struct graph_node) == 16, "four nodes fill a cache line");

enum {
    /* A larger block is packed only if that takes a small share of its size. */
    SMALL_BLOCK_BYTES = 2048,
    SPARSE_SHARE = 16,
    /* Of one block: a word may give two references, of three numbers each. */
    MOST_PACKED_BYTES = READ_BUFFER_BYTES / WORD_BYTES * 2 * 20 + 1,
    LEAST_BUDGET_PER_BLOCK = 14,
    LEAST_BUDGET_BYTES = 8 << 20,

    BATCH = 32,
    PREFETCHED_TARGETS = 4,
    HUGE_PAGE_BYTES = 2 << 20,
};

static struct scan begin_scan(const struct heap_graph *graph, reference_visitor *visit,
                              void *context)
{
    return (struct scan){&graph->heap->blocks, !graph->heap->is_collected, .visit = visit,
                         .context = context};
}

/* Reads overlap by a word, for a pointer that lies across two. */
static void scan_piece(struct heap_graph *graph, struct scan *scan, uint64_t origin,
                       struct span piece)
{
    while (piece.start < piece.end) {
        struct span part = {piece.start, MIN(piece.end, piece.start + READ_BUFFER_BYTES)};
        scan->words = read_buffer_get(graph->buffer, part, 0);
        scan->count = (part.end - part.start) / WORD_BYTES;
        scan->offset = part.start - origin;
        piece.start = part.end < piece.end ? part.end - WORD_BYTES : part.end;
        scan_words(scan, scan->count - (part.end < piece.end));
    }
}

static inline uint8_t *put_number(uint8_t *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *out++ = number | 0x80;
    *out++ = number;
    return out;
}

static inline uint64_t take_number(const uint8_t **in)
{
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*in)++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
}

/* A reference is packed as its distance in bytes from the last, plus one, with a lowest bit that
 * says whether more follows; its distance to the target in blocks, with the sign as the lowest bit;
 * and if need be its entry and kind. A zero ends a block. */
struct packer {
    uint8_t *out;
    uint32_t block;
    uint64_t offset;
};

static void pack_reference(void *context, const struct reference *reference)
{
    struct packer *packer = context;
    uint64_t more = reference->entry << 2 | reference->kind;
    bool is_back = reference->target < packer->block;
    uint64_t distance =
        is_back ? packer->block - reference->target : reference->target - packer->block;
    uint8_t *out = put_number(packer->out, (reference->offset - packer->offset + 1) << 1 | !!more);
    out = put_number(out, distance << 1 | is_back);
    packer->out = more ? put_number(out, more) : out;
    packer->offset = reference->offset;
}

/* `reference` holds the last one, or zeros. */
static inline bool unpack_reference(const uint8_t **in, uint32_t block, struct reference *reference)
{
    uint64_t step = take_number(in);
    if (step == 0)
        return false;
    uint64_t distance = take_number(in), more = step & 1 ? take_number(in) : 0;
    reference->offset += (step >> 1) - 1;
    reference->target = distance & 1 ? block - (distance >> 1) : block + (distance >> 1);
    reference->entry = more >> 2;
    reference->kind = more & 3;
    return true;
}

/* Each pointer's lookup is a cache miss. Asking for all of a buffer's at once overlaps those. */
static const uint64_t *read_block(struct heap_graph *graph, struct span block, uint64_t limit)
{
    struct read_buffer *buffer = graph->buffer;
    uint64_t before = buffer->span.start;
    const uint64_t *words = read_buffer_get(buffer, block, limit);
    if (buffer->span.start == before)
        return words;
    const struct block_index *blocks = &graph->heap->blocks;
    for (size_t i = 0, count = (buffer->span.end - buffer->span.start) / 8; i < count; i++)
        if (span_holds(blocks->bounds, words[i]))
            block_index_prefetch(blocks, words[i]);
    return words;
}

/* Returns the node's `references`. */
static uint32_t pack_block(struct heap_graph *graph, struct indexed_block block,
                           const uint64_t *words, size_t *used_bytes)
{
    uint8_t *start = graph->packed + *used_bytes;
    uint64_t bytes = block.span.end - block.span.start;
    struct packer packer = {start, block.number, 0};
    struct scan scan = begin_scan(graph, pack_reference, &packer);
    scan.source = block.span;
    scan.words = words;
    scan.count = bytes / WORD_BYTES;
    scan_words(&scan, scan.count);
    if (packer.out == start)
        return NO_REFERENCES;
    if (bytes > SMALL_BLOCK_BYTES && (uint64_t)(packer.out - start) > bytes / SPARSE_SHARE)
        return NOT_PACKED;
    *packer.out++ = 0;
    *used_bytes = packer.out - graph->packed;
    return start - graph->packed;
}

uint64_t heap_graph_vtable(const struct heap_graph *graph, uint64_t word)
{
    const struct modules *modules = graph->heap->layout->target->modules;
    if (modules->count == 0 || word < modules->items[0].span.start || word > ADDRESS_MASK ||
        span_holds(graph->heap->blocks.last_found->span, word))
        return 0;
    return modules_at(modules, word) ? word : 0;
}

static void read_extent(struct heap_graph *graph, const struct heap_extent *extent,
                        struct block_types *types, size_t *used_bytes, size_t budget_bytes)
{
    for (struct indexed_block block = {0}; block_index_next(extent, &block);) {
        enum block_kind kind = graph->heap->blocks.kinds[block.number];
        if (kind == BLOCK_FREE)
            continue;
        struct graph_node *node = &graph->nodes[block.number];
        uint64_t bytes = block.span.end - block.span.start, first_word = 0;
        bool is_leaf = kind == BLOCK_LEAF || kind == BLOCK_ROOT_LEAF;
        if (!is_leaf && bytes > READ_BUFFER_BYTES) {
            node->references = NOT_PACKED;
            first_word = target_word(graph->heap->layout->target, block.span.start);
        } else if (!is_leaf) {
            const uint64_t *words = read_block(graph, block.span, extent->span.end);
            node->references = *used_bytes < budget_bytes
                                   ? pack_block(graph, block, words, used_bytes)
                                   : NOT_PACKED;
            first_word = words[0];
        }
        node->type = block_types_evident(types, bytes, heap_graph_vtable(graph, first_word));
    }
}

/* Huge pages spare a search at random most of its misses in the TLB. */
static void *allocate_table(size_t bytes)
{
    char *table = must_alloc(bytes, 1);
    size_t skipped = -(uintptr_t)table % HUGE_PAGE_BYTES;
    if (bytes > skipped + HUGE_PAGE_BYTES)
        madvise(table + skipped, (bytes - skipped) & -(size_t)HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    return table;
}

void heap_graph_read(struct heap_graph *graph, struct heap *heap, struct block_types *types,
                     size_t more)
{
    const struct block_index *blocks = &heap->blocks;
    uint64_t least = MAX(LEAST_BUDGET_BYTES, blocks->count * LEAST_BUDGET_PER_BLOCK);
    size_t budget_bytes = MIN(MAX(blocks->bytes / 5, least), NOT_PACKED - MOST_PACKED_BYTES);
    *graph = (struct heap_graph){
        .heap = heap,
        .nodes = allocate_table((blocks->count + more) * sizeof *graph->nodes),
        .packed = allocate_table(budget_bytes + MOST_PACKED_BYTES),
        .buffer = read_buffer_create(heap->layout->target),
    };
    size_t used_bytes = 1; /* NO_REFERENCES leads to a zero */
    for (size_t i = 0; i < blocks->extent_count; i++)
        read_extent(graph, &blocks->extents[i], types, &used_bytes, budget_bytes);
}

void heap_graph_free(struct heap_graph *graph)
{
    free(graph->nodes);
    free(graph->packed);
    free(graph->buffer);
}

/* References wait here for a moment, while their targets' nodes are fetched. */
struct batch {
    const struct graph_node *nodes;
    reference_visitor *visit;
    void *context;
    size_t count;
    struct reference items[BATCH];
};

static void begin_batch(struct batch *batch, const struct heap_graph *graph,
                        reference_visitor *visit, void *context)
{
    batch->nodes = graph->nodes;
    batch->visit = visit;
    batch->context = context;
    batch->count = 0;
}

static inline void flush_batch(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->nodes[batch->items[i].target].type != NO_BLOCK_TYPE)
            batch->visit(batch->context, &batch->items[i]);
    batch->count = 0;
}

static inline void add_to_batch(void *context, const struct reference *reference)
{
    struct batch *batch = context;
    __builtin_prefetch(&batch->nodes[reference->target]);
    batch->items[batch->count++] = *reference;
    if (batch->count == BATCH)
        flush_batch(batch);
}

static void visit_span(struct heap_graph *graph, struct span span, struct span source,
                       reference_visitor *visit, void *context)
{
    struct batch batch;
    begin_batch(&batch, graph, visit, context);
    struct scan scan = begin_scan(graph, add_to_batch, &batch);
    scan.source = source;
    if (span.end - span.start <= READ_BUFFER_BYTES && source.end != 0)
        scan_piece(graph, &scan, span.start, span);
    else
        for (struct span rest = span, piece;
             target_next_written(graph->heap->layout->target, &rest, &piece);)
            scan_piece(graph, &scan, span.start, piece);
    flush_batch(&batch);
}

void heap_graph_visit_memory(struct heap_graph *graph, struct span span, reference_visitor *visit,
                             void *context)
{
    visit_span(graph, span, span, visit, context);
}

void heap_graph_visit_block(struct heap_graph *graph, uint32_t block, reference_visitor *visit,
                            void *context)
{
    uint32_t place = graph->nodes[block].references;
    if (place == NOT_PACKED) {
        heap_graph_visit_memory(graph, block_index_get(&graph->heap->blocks, block).span, visit,
                                context);
        return;
    }
    struct batch batch;
    begin_batch(&batch, graph, visit, context);
    const uint8_t *in = graph->packed + place;
    for (struct reference reference = {0}; unpack_reference(&in, block, &reference);)
        add_to_batch(&batch, &reference);
    flush_batch(&batch);
}

void heap_graph_visit_group(struct heap_graph *graph, const struct root_group *group,
                            reference_visitor *visit, void *context)
{
    struct batch batch;
    begin_batch(&batch, graph, visit, context);
    struct scan scan = begin_scan(graph, add_to_batch, &batch);
    for (size_t i = 0; i < group->value_count; i++) {
        scan.words = &group->values[i];
        scan.count = 1;
        scan.offset = i * WORD_BYTES;
        scan_words(&scan, 1);
    }
    flush_batch(&batch);
    visit_span(graph, group->span, (struct span){0}, visit, context);
}

void heap_graph_prefetch(const struct heap_graph *graph, uint32_t block, unsigned stage)
{
    const struct graph_node *node = &graph->nodes[block];
    if (stage == 0) {
        __builtin_prefetch(node);
    } else if (stage == 1 && node->references != NOT_PACKED) {
        __builtin_prefetch(graph->packed + node->references);
    } else if (node->references != NOT_PACKED) {
        const uint8_t *in = graph->packed + node->references;
        struct reference reference = {0};
        for (int i = 0; i < PREFETCHED_TARGETS && unpack_reference(&in, block, &reference); i++)
            __builtin_prefetch(&graph->nodes[reference.target]);
    }
}
