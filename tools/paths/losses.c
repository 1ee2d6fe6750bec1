#include "tools/paths/losses.h"

#include "tools/paths/node_queue.h"

enum { MOST_LOSSES = 256 };

/* An unreached node's `step` is one of these, or FIRST_GROUP and the number of its group. */
enum { UNSEEN, SEEN, FIRST_GROUP };

struct loss_group {
    const char *head;
    enum doubt doubt;
    uint64_t structures;
    struct block_total total;
    uint32_t number; /* before they are sorted */
};

struct loss_search {
    struct typed_heap *heap;
    struct node_queue queue;
    uint32_t mark;
    bool is_in_doubt;
    struct loss_group *groups;
    size_t capacity;
    struct interner keys;
};

static bool is_unreached(const struct graph_node *node)
{
    return node->type != NO_BLOCK_TYPE && node->rank == 0;
}

static uint32_t node_count(const struct typed_heap *heap)
{
    return heap->graph.heap->blocks.count + heap->pools.part_count;
}

static void take_block(struct loss_search *search, uint32_t block)
{
    struct graph_node *node = &search->heap->graph.nodes[block];
    node->step = search->mark;
    if (search->mark >= FIRST_GROUP) {
        struct block_total *total = &search->groups[search->mark - FIRST_GROUP].total;
        total->bytes += node_own_bytes(search->heap, block);
        total->blocks++;
    }
    if (node->references != NO_REFERENCES)
        node_queue_add(&search->queue, block, (struct run){0});
}

/* Doubt spreads along any word. But a stale link of the allocator's joins no two structures. */
static void follow(void *context, const struct edge *edge)
{
    struct loss_search *search = context;
    struct graph_node *node = &search->heap->graph.nodes[edge->target];
    if (!is_unreached(node) || node->step >= MIN(search->mark, FIRST_GROUP) ||
        (!search->is_in_doubt && edge->is_stale))
        return;
    if (search->mark >= FIRST_GROUP && !edge->needs_part && edge->rank != EDGE_NONE)
        node->type = edge_target_type(search->heap, edge, edge->target);
    take_block(search, edge->target);
}

static void spread(struct loss_search *search, uint32_t block, uint32_t mark)
{
    search->mark = mark;
    take_block(search, block);
    while (!node_queue_is_empty(&search->queue))
        edges_visit(search->heap, node_queue_take(&search->queue, &search->heap->graph).node,
                    follow, search);
}

static void add_structure(struct loss_search *search, uint32_t block, enum doubt doubt)
{
    struct typed_heap *heap = search->heap;
    const char *head = block_types_name(&heap->block_types, heap->graph.nodes[block].type);
    const uint64_t key[] = {(uintptr_t)head, doubt};
    size_t count = search->keys.count;
    uint32_t number = intern(&search->keys, key, sizeof key);
    GROW(search->groups, search->capacity, number + 1);
    if (number == count)
        search->groups[number] = (struct loss_group){head, doubt, .number = number};
    search->groups[number].structures++;
    search->is_in_doubt = doubt != DOUBT_NONE;
    spread(search, block, FIRST_GROUP + number);
}

/* A first pass spreads from each block that is still unseen. A later start may lead to an earlier
 * one, but never the other way. So in reverse order, the starts that are left are the heads. */
static void find_structures(struct loss_search *search)
{
    struct graph_node *nodes = search->heap->graph.nodes;
    uint32_t count = node_count(search->heap), first = count, end = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_unreached(&nodes[i]))
            continue;
        first = MIN(first, i);
        end = i + 1;
        if (nodes[i].doubt && nodes[i].step == UNSEEN)
            add_structure(search, i, nodes[i].doubt);
    }
    search->is_in_doubt = false;
    for (uint32_t i = first; i < end; i++) {
        if (is_unreached(&nodes[i]) && nodes[i].step == UNSEEN) {
            nodes[i].is_head = true;
            spread(search, i, SEEN);
        }
    }
    for (uint32_t i = end; i-- > first;)
        if (nodes[i].is_head && nodes[i].step == SEEN)
            add_structure(search, i, DOUBT_NONE);
}

static int compare_groups(const void *left, const void *right)
{
    const struct loss_group *a = left, *b = right;
    return COMPARE(b->total.bytes, a->total.bytes) ?: COMPARE(a->number, b->number);
}

static const char *reason_for(const struct heap *heap, enum doubt doubt)
{
    static const char *const reasons[] = {
        [DOUBT_UNALIGNED] = "(perhaps held by a pointer at an odd address, as in a packed struct)",
        [DOUBT_NEAR] = "(perhaps held by a pointer to just before a block, or just past its end)",
        [DOUBT_SPARE] = "(probably lost: only a vector's spare room, past its size, points to it)",
        [DOUBT_SLICE] =
            "(probably lost, in GLib's slices; run with G_SLICE=always-malloc to be sure)",
    };
    return reasons[doubt] ?: heap->unreached_path;
}

static void add_total(struct block_total *sum, struct block_total more)
{
    sum->bytes += more.bytes;
    sum->blocks += more.blocks;
}

/* Returns the number in the summary of each group. */
static uint32_t *list_losses(struct loss_search *search, struct heap_summary *summary)
{
    size_t count = search->keys.count;
    uint32_t *numbers = must_alloc(count, sizeof *numbers), others[DOUBT_COUNT] = {0};
    summary->losses = must_alloc(MOST_LOSSES + LENGTH_OF(others), sizeof *summary->losses);
    SORT(search->groups, count, compare_groups);
    for (size_t i = 0; i < count; i++) {
        const struct loss_group *group = &search->groups[i];
        const char *reason = reason_for(search->heap->graph.heap, group->doubt);
        uint32_t number = i < MOST_LOSSES ? 0 : others[group->doubt];
        if (number == 0) {
            number = summary->loss_count++;
            others[group->doubt] = i < MOST_LOSSES ? 0 : number;
            summary->losses[number].head = must_strdup(i < MOST_LOSSES ? group->head : "(others)");
            summary->losses[number].doubt = reason ? must_strdup(reason) : NULL;
        }
        numbers[group->number] = number;
        summary->losses[number].structures += group->structures;
        add_total(&summary->losses[number].total, group->total);
        add_total(reason ? &summary->unreached : &summary->lost, group->total);
    }
    return numbers;
}

void losses_find(struct typed_heap *heap, struct heap_summary *summary)
{
    struct loss_search search = {.heap = heap};
    find_structures(&search);
    uint32_t *numbers = list_losses(&search, summary);
    struct graph_node *nodes = heap->graph.nodes;
    for (size_t i = 0; summary->loss_count > 0 && i < node_count(heap); i++)
        if (is_unreached(&nodes[i]))
            nodes[i].step = numbers[nodes[i].step - FIRST_GROUP];
    free(numbers);
    free(search.queue.items);
    free(search.groups);
    interner_free(&search.keys);
}
