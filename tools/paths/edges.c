#include "tools/paths/edges.h"

#include "tools/paths/glib_slabs.h"
#include "tools/paths/names/library_rules.h"
#include "tools/support/memory.h"

enum {
    /* A block may be a pool if it is this large, and has room for so many of the object. */
    LEAST_POOL_BYTES = 496,
    LEAST_POOL_OBJECTS = 4,
    ARRAY_HEADER_BYTES = 16,
    /* To learn how much of an array is in use costs a read, so only so many small ones get that. */
    SMALL_ARRAY_BYTES = 128,
    MOST_SMALL_TRIMS = 128 * 1024,
    MOST_SLICES = 8 << 20, /* each takes 40 bytes */
};

struct typed_heap *typed_heap_read(struct heap *walked, bool debuginfod)
{
    struct typed_heap *heap = must_alloc(1, sizeof *heap);
    debug_modules_list(&heap->modules, walked->layout->target, debuginfod);
    heap->types.modules = &heap->modules;
    heap->classes.types = heap->origins.types = heap->block_types.types = &heap->types;
    heap->block_types.classes = &heap->classes;
    steps_init(&heap->steps);
    heap->pools = (struct pools){&heap->graph, .most_parts = pools_budget(&walked->blocks)};
    struct glib_slabs slabs = {0};
    size_t spare_nodes = MOST_BLOCKS - walked->blocks.count - heap->pools.most_parts;
    glib_slabs_find(&slabs, walked, MIN(MOST_SLICES, spare_nodes));
    heap->pools.most_parts += slabs.slice_count;
    heap_graph_read(&heap->graph, walked, &heap->block_types, heap->pools.most_parts);
    glib_slabs_cut(&slabs, &heap->pools, &heap->block_types);
    glib_slabs_free(&slabs);
    return heap;
}

void typed_heap_destroy(struct typed_heap *heap)
{
    pools_free(&heap->pools);
    heap_graph_free(&heap->graph);
    steps_free(&heap->steps);
    block_types_free(&heap->block_types);
    origins_free(&heap->origins);
    classes_free(&heap->classes);
    types_free(&heap->types);
    debug_modules_free(&heap->modules);
    free(heap);
}

static const struct block_type *type_of_node(const struct typed_heap *heap, uint32_t node)
{
    return &heap->block_types.items[heap->graph.nodes[node].type];
}

uint64_t node_own_bytes(const struct typed_heap *heap, uint32_t node)
{
    const struct pool_part *part = pools_part(&heap->pools, node);
    if (part)
        return part->own_bytes;
    uint64_t bytes = type_of_node(heap, node)->layout.bytes;
    return heap->graph.nodes[node].is_pool ? bytes - pools_get(&heap->pools, node)->part_bytes
                                           : bytes;
}

static inline bool is_one_object(const struct field *field)
{
    const struct pointee *pointee = &field->pointee;
    return field->kind == FIELD_POINTER && pointee->place != PLACE_ELEMENTS &&
           (pointee->type->kind == TYPE_RECORD || pointee->type->kind == TYPE_UNION);
}

/* Whether the edge is to a small object in a large block that is not known as something else. */
static bool is_into_pool(struct typed_heap *heap, const struct edge *edge)
{
    const struct graph_node *node = &heap->graph.nodes[edge->target];
    const struct block_layout *block = &type_of_node(heap, edge->target)->layout;
    const struct pointee *pointee = &edge->field->pointee;
    uint64_t bytes = pointee_bytes(pointee);
    if (block->bytes < LEAST_POOL_BYTES ||
        bytes > MIN(block->bytes / LEAST_POOL_OBJECTS, INT32_MAX) ||
        edge->entry % WORD_BYTES != 0 || edge->entry + bytes > block->bytes || bytes < WORD_BYTES ||
        heap->pools.part_count == heap->pools.most_parts || pools_part(&heap->pools, edge->target))
        return false;
    if (node->is_pool)
        return !pools_get(&heap->pools, edge->target)->slab.footer_entry;
    if ((block->class && !block->is_array) ||
        (pointee->type->rule && pointee->type->rule->has_children) ||
        (edge->entry == 0 && type_is_open_ended(&heap->types, pointee->type)))
        return false;
    enum field_kind there = block_types_field(&heap->block_types, node->type, edge->entry)->kind;
    return node->rank == 0 || there == FIELD_BYTES || there == FIELD_UNKNOWN;
}

static enum edge_rank rank_of_pointer(struct typed_heap *heap, struct edge *edge)
{
    const struct pointee *pointee = &edge->field->pointee;
    if (pointee->place == PLACE_ELEMENTS)
        return EDGE_TYPED;
    if (is_one_object(edge->field) && (edge->needs_part = is_into_pool(heap, edge)))
        return EDGE_MEMBER;
    const struct block_layout *block = &type_of_node(heap, edge->target)->layout;
    /* The first and last nodes point into the container itself, wherever that is. */
    if (pointee->place == PLACE_NODE && edge->entry > 0)
        return EDGE_INTERIOR;
    /* A pointer to more than its block has room for is stale, or its type is not the whole truth.
     */
    if (edge->entry + pointee_bytes(pointee) > block->bytes + WORD_BYTES)
        return edge->entry == 0 ? EDGE_UNTYPED : EDGE_INTERIOR;
    if (edge->entry == 0 || block->class)
        return EDGE_TYPED;
    return is_one_object(edge->field) ? EDGE_MEMBER : EDGE_OPAQUE;
}

/* A pool's own pointers are to its start, or are to bytes. Others are to the part that is there. */
static bool take_part(struct typed_heap *heap, struct edge *edge)
{
    const struct field *field = edge->field;
    if (!pools_get(&heap->pools, edge->target)->slab.footer_entry && !is_one_object(field) &&
        (edge->entry <= ARRAY_HEADER_BYTES || field->kind == FIELD_POINTER))
        return false;
    uint32_t part = pools_find(&heap->pools, edge->target, edge->entry);
    if (part == NO_NODE)
        return false;
    edge->entry -= pools_part(&heap->pools, part)->entry;
    edge->target = part;
    return true;
}

static inline void rank_edge(struct typed_heap *heap, const struct reference *reference,
                             struct edge *edge)
{
    enum field_kind kind = edge->field->kind;
    edge->target = reference->target;
    edge->entry = reference->entry;
    edge->is_stale = reference->kind != REFERENCE_PLAIN;
    if (reference->kind == REFERENCE_NEAR ||
        (reference->offset % WORD_BYTES != 0 && kind > FIELD_WEAK)) {
        edge->rank = EDGE_NONE;
        edge->doubt = reference->kind == REFERENCE_NEAR ? DOUBT_NEAR : DOUBT_UNALIGNED;
        return;
    }
    bool is_part = heap->graph.nodes[edge->target].is_pool && take_part(heap, edge);
    is_part = is_part && !pools_is_slice(&heap->pools, edge->target);
    /* A collector knows no lengths, so there a word in spare room does hold its block. */
    if (kind == FIELD_SPARE && !heap->graph.heap->is_collected) {
        edge->rank = EDGE_NONE;
        edge->doubt = DOUBT_SPARE;
        return;
    }
    if (reference->kind == REFERENCE_DOUBTFUL || kind >= FIELD_BYTES)
        edge->rank = EDGE_DOUBTFUL;
    else if (kind == FIELD_POINTER)
        edge->rank = is_part ? EDGE_MEMBER : rank_of_pointer(heap, edge);
    else if (kind == FIELD_OPAQUE)
        edge->rank = EDGE_OPAQUE;
    else
        edge->rank = kind == FIELD_UNKNOWN && edge->entry == 0 ? EDGE_UNTYPED : EDGE_INTERIOR;
    edge->is_guess = edge->rank >= EDGE_INTERIOR && kind > FIELD_WEAK;
}

struct node_visit {
    struct typed_heap *heap;
    uint32_t node;
    edge_visitor *visit;
    void *context;
};

static void visit_reference(void *context, const struct reference *reference)
{
    const struct node_visit *visit = context;
    struct typed_heap *heap = visit->heap;
    const struct graph_node *node = &heap->graph.nodes[visit->node];
    const struct pool *pool = node->is_pool ? pools_get(&heap->pools, visit->node) : NULL;
    if (pool && pool_covers(pool, reference->offset))
        return;
    struct edge edge = {
        .field = block_types_field(&heap->block_types, node->type, reference->offset),
        .source = visit->node,
        .step = node->step,
        .offset = reference->offset,
        .source_bytes = type_of_node(heap, visit->node)->layout.bytes,
    };
    rank_edge(heap, reference, &edge);
    /* Between a pool's objects lie those that were freed, with their pointers. */
    if (pool && pool->part_count > 1 && edge.field->kind == FIELD_UNKNOWN)
        edge.rank = MAX(edge.rank, EDGE_INTERIOR);
    /* Such a word is in padding, unless the slices were misplaced or were too many to cut. */
    if (pool && reference->offset < pool->slab.footer_entry) {
        edge.rank = EDGE_NONE;
        edge.doubt = DOUBT_SLICE;
    }
    visit->visit(visit->context, &edge);
}

/* A part holds its pool if nothing better does. The first may be the head of an array. */
static struct edge remainder_edge(struct typed_heap *heap, uint32_t node)
{
    static const struct field no_field = {.kind = FIELD_UNKNOWN};
    const struct pool_part *part = pools_part(&heap->pools, node);
    const struct pointee *pointee = &part->field->pointee;
    bool is_head = part->entry <= ARRAY_HEADER_BYTES && pointee->place == PLACE_ALONE &&
                   !(pointee->type->rule && pointee->type->rule->is_node);
    return (struct edge){.rank = is_head ? EDGE_ARRAY : EDGE_INTERIOR,
                         .is_remainder = true,
                         .target = part->pool,
                         .entry = part->entry,
                         .field = &no_field,
                         .source = node,
                         .step = heap->graph.nodes[node].step,
                         .source_bytes = part->own_bytes ?: 1};
}

static uint64_t address_of(const struct typed_heap *heap, uint32_t node)
{
    const struct pool_part *part = pools_part(&heap->pools, node);
    return part ? pools_get(&heap->pools, part->pool)->span.start + part->entry
                : block_index_get(&heap->graph.heap->blocks, node).span.start;
}

void edges_visit(struct typed_heap *heap, uint32_t node, edge_visitor *visitor, void *context)
{
    struct node_visit visit = {heap, node, visitor, context};
    const struct pool_part *part = pools_part(&heap->pools, node);
    if (!part) {
        heap_graph_visit_block(&heap->graph, node, visit_reference, &visit);
        return;
    }
    enum block_kind kind = heap->graph.heap->blocks.kinds[part->pool];
    uint64_t start = address_of(heap, node), bytes = type_of_node(heap, node)->layout.bytes;
    if (kind != BLOCK_LEAF && kind != BLOCK_ROOT_LEAF)
        heap_graph_visit_memory(&heap->graph, (struct span){start, start + bytes}, visit_reference,
                                &visit);
    if (pools_is_slice(&heap->pools, node))
        return;
    struct edge remainder = remainder_edge(heap, node);
    visitor(context, &remainder);
}

static enum edge_rank rank_of_root(const struct root_group *group, const struct edge *edge)
{
    bool is_declared = edge->rank <= EDGE_ARRAY;
    switch (group->rank) {
    case RANK_STACKS:
        return is_declared ? EDGE_LOCAL : MAX(edge->rank, EDGE_STACK);
    case RANK_MAPPINGS:
        return edge->rank <= EDGE_UNTYPED ? EDGE_MAPPED : MAX(edge->rank, EDGE_DOUBTFUL);
    case RANK_DOUBTFUL:
        return MAX(edge->rank, EDGE_DOUBTFUL);
    default:
        return edge->rank;
    }
}

struct edge edge_from_root(struct typed_heap *heap, const struct root_group *group,
                           const struct reference *reference)
{
    uint64_t address = group->values ? 0 : group->span.start + reference->offset, pointer = 0;
    if (group->kind == ROOT_STACK || group->kind == ROOT_REGISTER)
        pointer = address_of(heap, reference->target) + reference->entry;
    struct root_origin origin = origins_find(&heap->origins, group, address, pointer);
    struct edge edge = {
        .field = block_types_root_field(&heap->block_types, &origin),
        .source = NO_NODE,
        .step = steps_root(&heap->steps, origin.label),
        .offset = origin.offset,
        .address = origin.address,
    };
    heap->steps.items[edge.step].stripped_module = origin.stripped_module;
    rank_edge(heap, reference, &edge);
    edge.rank = rank_of_root(group, &edge);
    edge.is_guess |= edge.rank >= EDGE_STACK && (!origin.type || edge.field->kind > FIELD_WEAK);
    return edge;
}

uint32_t edge_target_type(struct typed_heap *heap, const struct edge *edge, uint32_t target)
{
    struct block_types *types = &heap->block_types;
    const struct graph_node *node = &heap->graph.nodes[target];
    const struct field *field = edge->field;
    if (edge->is_remainder) {
        /* Where other objects fill the block, it is no array of the first. */
        const struct pool *pool = pools_get(&heap->pools, target);
        if (edge->rank != EDGE_ARRAY || pool->part_bytes > (pool->span.end - pool->span.start) / 2)
            return node->type;
        field = pools_part(&heap->pools, edge->source)->field;
    }
    uint32_t type =
        block_types_of_target(types, node->type, field, edge->needs_part ? 0 : edge->entry);
    if ((field->length_form != LENGTH_BY_END && field->length_form != LENGTH_BY_COUNT) ||
        node->references == NO_REFERENCES || edge->entry != 0 ||
        (types->items[type].layout.bytes < SMALL_ARRAY_BYTES &&
         heap->small_trims++ >= MOST_SMALL_TRIMS))
        return type;
    uint64_t address =
        edge->source == NO_NODE ? edge->address : address_of(heap, edge->source) + edge->offset;
    return address ? block_types_trim(types, type, field, address) : type;
}

struct move edge_move(struct typed_heap *heap, const struct edge *edge, uint32_t node,
                      struct pointer_facts *facts)
{
    const struct block_type *target = type_of_node(heap, node);
    *facts = (struct pointer_facts){
        .offset = edge->offset,
        .source_bytes = edge->source_bytes,
        .target_bytes = target->layout.bytes,
        .target_kind = target->kind,
        .target_is_leaf = heap->graph.nodes[node].references == NO_REFERENCES,
    };
    return steps_follow(&heap->steps, edge->step, &edge->field->route, facts);
}
