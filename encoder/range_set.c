/* A treap: a search tree by address, and a heap by a hash of each node's index. */
#include "encoder/range_set.h"

#include "base/hash.h"
#include "base/pages.h"

#include <string.h>

enum { FIRST_CAPACITY = 128 };

struct range_node {
    struct mapped_range range;
    uint32_t lower, higher; /* in a free node, `lower` is the next free one */
};

struct mapped_range *memgc_range_set_next(const struct range_set *set, uint64_t address)
{
    struct mapped_range *found = NULL;
    for (uint32_t at = set->root; at;) {
        struct range_node *node = &set->nodes[at];
        if (node->range.end > address)
            found = &node->range;
        at = node->range.end > address ? node->lower : node->higher;
    }
    return found;
}

static bool outranks(uint32_t node, uint32_t other)
{
    return hash_bytes(&node, sizeof node) > hash_bytes(&other, sizeof other);
}

static bool grow(struct range_set *set)
{
    uint32_t capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY;
    struct range_node *nodes = capacity ? pages_map(capacity * sizeof *nodes) : NULL;
    if (!nodes)
        return false;
    if (set->nodes) {
        memcpy(nodes, set->nodes, set->capacity * sizeof *nodes);
        munmap(set->nodes, set->capacity * sizeof *nodes);
    }
    set->nodes = nodes;
    set->capacity = capacity;
    return true;
}

/* Returns 0 if memory runs out. */
static uint32_t take_node(struct range_set *set)
{
    uint32_t index = set->first_free;
    if (index) {
        set->first_free = set->nodes[index].lower;
        return index;
    }
    return set->used + 1 < set->capacity || grow(set) ? ++set->used : 0;
}

static uint32_t *toward(struct range_node *node, uint64_t start)
{
    return start < node->range.start ? &node->lower : &node->higher;
}

bool memgc_range_set_add(struct range_set *set, struct mapped_range range)
{
    uint32_t index = take_node(set);
    if (!index)
        return false;
    struct range_node *nodes = set->nodes;
    uint32_t *link = &set->root;
    while (*link && outranks(*link, index))
        link = toward(&nodes[*link], range.start);

    /* The subtree whose place it takes is split between its two sides. */
    nodes[index].range = range;
    uint32_t *lower = &nodes[index].lower, *higher = &nodes[index].higher;
    for (uint32_t at = *link; at;) {
        uint32_t **side = nodes[at].range.start < range.start ? &lower : &higher;
        **side = at;
        *side = toward(&nodes[at], range.start);
        at = **side;
    }
    *lower = *higher = 0;
    *link = index;
    return true;
}

void memgc_range_set_remove(struct range_set *set, uint64_t start)
{
    struct range_node *nodes = set->nodes;
    uint32_t *link = &set->root;
    while (*link && nodes[*link].range.start != start)
        link = toward(&nodes[*link], start);
    uint32_t index = *link;
    if (!index)
        return;

    /* Its two sides are merged in its place. */
    uint32_t lower = nodes[index].lower, higher = nodes[index].higher;
    while (lower && higher) {
        uint32_t *side = outranks(lower, higher) ? &lower : &higher;
        *link = *side;
        link = toward(&nodes[*side], start);
        *side = *link;
    }
    *link = lower ? lower : higher;
    nodes[index].lower = set->first_free;
    set->first_free = index;
}

void memgc_range_set_clear(struct range_set *set)
{
    if (set->nodes)
        munmap(set->nodes, set->capacity * sizeof *set->nodes);
    *set = (struct range_set){0};
}
