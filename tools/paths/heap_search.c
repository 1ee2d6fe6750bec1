#include "tools/paths/heap_search.h"

#include "tools/paths/dominators.h"

/* In a queue, this bit marks the number of a group of roots. */
#define QUEUED_GROUP (UINT32_C(1) << 31)

struct traversal {
    struct typed_heap *heap;
    struct dominators dominators;
    struct root_set roots;
    /* Sources wait for the best rank at which they have an edge to a block that is not reached. */
    struct node_queue queues[EDGE_NONE];
    enum edge_rank level; /* the worst that has been admitted */

    /* Of the source that is being visited. */
    enum edge_rank rank, next_rank;
    struct run run;
    const struct root_group *group;
};

static enum edge_rank best_rank_in(const struct typed_heap *heap, uint32_t node)
{
    const struct block_type *type = &heap->block_types.items[heap->graph.nodes[node].type];
    return type->layout.object.type || pools_part(&heap->pools, node) ? EDGE_TYPED : EDGE_UNTYPED;
}

static void reach(struct traversal *walk, const struct edge *edge)
{
    struct typed_heap *heap = walk->heap;
    uint32_t number = edge->needs_part ? pools_add(&heap->pools, &heap->block_types, edge->target,
                                                   edge->entry, edge->field)
                                       : edge->target;
    struct graph_node *node = &heap->graph.nodes[number];
    node->type = edge_target_type(heap, edge, number);
    struct pointer_facts facts;
    struct move move = edge_move(heap, edge, number, &facts);
    node->step = move.step;
    node->rank = edge_sureness(edge->rank);
    node->level = edge_sureness(walk->level);
    node->is_held_by_parts = edge->is_remainder;
    if (edge->source != NO_NODE)
        node->bypassed = heap->graph.nodes[edge->source].bypassed & bits_to_depth(move.kept_depth);
    struct run run = steps_note_block(&heap->steps, move, &edge->field->route, &facts,
                                      edge->is_guess, walk->run);
    if (node->references != NO_REFERENCES)
        node_queue_add(&walk->queues[best_rank_in(heap, number)], number, run);
}

static inline bool is_to_unreached(const struct traversal *walk, const struct edge *edge)
{
    return edge->needs_part || walk->heap->graph.nodes[edge->target].rank == 0;
}

static void follow(void *context, const struct edge *edge)
{
    struct traversal *walk = context;
    if (edge->rank == EDGE_NONE)
        walk->heap->graph.nodes[edge->target].doubt = edge->doubt;
    else if (!is_to_unreached(walk, edge))
        dominators_add_edge(&walk->dominators, edge);
    else if (edge->rank <= walk->rank)
        reach(walk, edge);
    else
        walk->next_rank = MIN(walk->next_rank, edge->rank);
}

/* To name a root may take reading a library's DWARF, which is spared if it cannot matter. */
static void follow_root(void *context, const struct reference *reference)
{
    struct traversal *walk = context;
    const struct graph_node *target = &walk->heap->graph.nodes[reference->target];
    if (walk->group->rank >= RANK_STACKS && target->rank != 0 && target->rank < EDGE_MAPPED)
        return;
    struct edge edge = edge_from_root(walk->heap, walk->group, reference);
    follow(walk, &edge);
}

static void visit(struct traversal *walk, enum edge_rank rank)
{
    struct queued_node source = node_queue_take(&walk->queues[rank], &walk->heap->graph);
    walk->rank = rank;
    walk->level = MAX(walk->level, rank);
    walk->next_rank = EDGE_NONE;
    walk->run = source.run;
    if (source.node & QUEUED_GROUP) {
        walk->group = &walk->roots.groups[source.node & ~QUEUED_GROUP];
        heap_graph_visit_group(&walk->heap->graph, walk->group, follow_root, walk);
    } else {
        edges_visit(walk->heap, source.node, follow, walk);
    }
    if (walk->next_rank != EDGE_NONE)
        node_queue_add(&walk->queues[walk->next_rank], source.node, source.run);
}

/* Follows edges, always of the best rank that waits, until none is as good as `worst`. */
static void drain(struct traversal *walk, enum edge_rank worst)
{
    for (enum edge_rank rank = EDGE_TYPED; rank <= worst;) {
        if (node_queue_is_empty(&walk->queues[rank])) {
            rank++;
        } else {
            visit(walk, rank);
            rank = EDGE_TYPED;
        }
    }
    walk->level = MAX(walk->level, worst);
}

struct stack_words {
    struct traversal *walk;
    struct stack_word {
        struct reference reference;
        uint32_t step;
    } * items;
    size_t count, capacity;
};

static void collect_word(void *context, const struct reference *reference)
{
    struct stack_words *words = context;
    struct typed_heap *heap = words->walk->heap;
    const struct graph_node *target = &heap->graph.nodes[reference->target];
    if (target->rank == 0 || target->is_pool)
        APPEND(words->items, words->count, words->capacity,
               (struct stack_word){*reference,
                                   edge_from_root(heap, words->walk->group, reference).step});
}

/* Stacks are full of borrowed and stale pointers. So their words share nothing: each takes what the
 * earlier ones have left, and the variables of outer frames, which tend to own, come first. */
static void follow_stack(struct traversal *walk, const struct root_group *group,
                         enum edge_rank rank)
{
    struct stack_words words = {.walk = walk};
    walk->group = group;
    heap_graph_visit_group(&walk->heap->graph, group, collect_word, &words);
    for (size_t end = words.count, start; end > 0; end = start) {
        for (start = end - 1; start > 0 && words.items[start - 1].step == words.items[start].step;)
            start--;
        for (size_t i = start; i < end; i++) {
            struct edge edge = edge_from_root(walk->heap, group, &words.items[i].reference);
            if (edge.rank > rank || !is_to_unreached(walk, &edge))
                continue;
            walk->run = (struct run){0};
            reach(walk, &edge);
            drain(walk, rank - 1);
        }
    }
    free(words.items);
}

static void follow_stacks(struct traversal *walk, enum edge_rank rank)
{
    drain(walk, rank - 1);
    walk->level = rank;
    for (int pass = 0; pass < 4; pass++) { /* stacks before registers, and the first thread first */
        for (size_t i = 0; i < walk->roots.count; i++) {
            const struct root_group *group = &walk->roots.groups[i];
            if (group->rank == RANK_STACKS &&
                pass ==
                    2 * (group->kind != ROOT_STACK) + !(group->thread && group->thread->is_main))
                follow_stack(walk, group, rank);
        }
    }
}

/* These come after the variables, so that one that a variable points to is named by it. */
static void follow_root_blocks(struct traversal *walk)
{
    const struct block_index *blocks = &walk->heap->graph.heap->blocks;
    const struct root_group group = {.kind = ROOT_UNCOLLECTABLE};
    for (uint32_t block = 0; block < blocks->count; block++) {
        if (blocks->kinds[block] < BLOCK_ROOT || walk->heap->graph.nodes[block].rank != 0)
            continue;
        struct edge edge = edge_from_root(walk->heap, &group, &(struct reference){.target = block});
        walk->run = (struct run){0};
        reach(walk, &edge);
    }
}

/* The thread-local variables of a library from dlopen() are in a heap block. */
static void add_late_tls(struct traversal *walk, const struct target_thread *thread)
{
    struct debug_modules *modules = &walk->heap->modules;
    struct block_index *blocks = &walk->heap->graph.heap->blocks;
    for (size_t i = 0; i < modules->count; i++) {
        struct span span =
            thread_locals_of(modules, &modules->items[i], thread->registers.thread_pointer);
        uint32_t block = block_index_find(blocks, span.start, NULL);
        if (block != NO_BLOCK && blocks->kinds[block] != BLOCK_FREE)
            root_set_add(&walk->roots,
                         (struct root_group){ROOT_TLS, RANK_TLS, thread, .span = span});
    }
}

static void queue_roots(struct traversal *walk)
{
    static const enum edge_rank first_ranks[ROOT_RANKS] = {
        [RANK_PROGRAM] = EDGE_TYPED,   [RANK_LIBRARIES] = EDGE_TYPED,
        [RANK_TLS] = EDGE_TYPED,       [RANK_STACKS] = EDGE_DOUBTFUL,
        [RANK_MAPPINGS] = EDGE_MAPPED, [RANK_DOUBTFUL] = EDGE_DOUBTFUL,
    };
    const struct heap *heap = walk->heap->graph.heap;
    for (size_t i = 0; i < heap->roots.count; i++)
        root_set_add(&walk->roots, heap->roots.groups[i]);
    for (size_t i = 0; i < heap->layout->target->thread_count; i++)
        add_late_tls(walk, &heap->layout->target->threads[i]);
    for (enum root_rank rank = 0; rank < ROOT_RANKS; rank++)
        for (uint32_t i = 0; i < walk->roots.count; i++)
            if (walk->roots.groups[i].rank == rank)
                node_queue_add(&walk->queues[first_ranks[rank]], QUEUED_GROUP | i, (struct run){0});
}

void heap_search_run(struct typed_heap *heap)
{
    struct traversal walk = {.heap = heap, .dominators.heap = heap, .level = EDGE_TYPED};
    queue_roots(&walk);
    follow_stacks(&walk, EDGE_LOCAL);
    drain(&walk, EDGE_UNTYPED);
    follow_root_blocks(&walk);
    follow_stacks(&walk, EDGE_STACK);
    drain(&walk, EDGE_DOUBTFUL);
    for (size_t i = 0; i < LENGTH_OF(walk.queues); i++)
        free(walk.queues[i].items);
    root_set_free(&walk.roots);
    dominators_finish(&walk.dominators);
}
