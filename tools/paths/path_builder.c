#include "tools/paths/path_builder.h"

#include "tools/support/memory.h"

#include <assert.h>
#include <stdlib.h>

enum {
    FIRST_HOPS = 8, /* are always kept, as are the last */
    LAST_HOPS = 8,
    REMEMBERED_HOPS = 8, /* a repeat is of one of so many before it */
    /* After so many, sizes are ignored, since each node of a list may have its own. */
    EXACT_HOPS = 48,
    MOST_HOPS = 96,
};

static_assert(MOST_HOPS + LAST_HOPS + 1 <= CHAIN_MAX_HOPS, "a chain has room for a prefix");

/* The last hop of a prefix. Number 0 stands for a prefix that is not known yet. */
struct prefix_hop {
    uint32_t before;
    uint32_t block, word;
    uint8_t size;
    uint8_t length;
};

enum { EMPTY_PREFIX = 1 };

/* Where a block's prefix is known, the `spare` of its link is its distance from the root. */
struct path_builder {
    struct heap_search *search;
    uint32_t *of_block;
    struct prefix_hop *steps;
    size_t step_count, step_capacity;
    uint32_t *pending; /* a stack of blocks, with room for all */
};

struct path_builder *path_builder_create(struct heap_search *search)
{
    struct path_builder *builder = must_alloc(1, sizeof *builder);
    builder->search = search;
    builder->of_block = must_alloc(search->blocks->count, sizeof *builder->of_block);
    builder->pending = must_alloc(search->blocks->count, sizeof *builder->pending);
    builder->step_count = EMPTY_PREFIX + 1;
    builder->steps =
        must_grow(NULL, &builder->step_capacity, builder->step_count, sizeof *builder->steps);
    return builder;
}

static bool is_repeat(const struct path_builder *builder, struct prefix_hop step)
{
    if (step.length <= FIRST_HOPS || step.length > MOST_HOPS)
        return step.length > MOST_HOPS;
    const struct prefix_hop *earlier = &builder->steps[step.before];
    for (int i = 0; i < REMEMBERED_HOPS; i++, earlier = &builder->steps[earlier->before])
        if (earlier->word == step.word && (earlier->size == step.size || step.length > EXACT_HOPS))
            return true;
    return false;
}

/* Finds a block's prefix from its parent's. */
static void extend(struct path_builder *builder, uint32_t block)
{
    struct parent_link *links = builder->search->links, *link = &links[block];
    if (link->parent & PARENT_IS_ROOT) {
        link->spare = 0;
        builder->of_block[block] = EMPTY_PREFIX;
        return;
    }
    link->spare = links[link->parent].spare + 1;
    uint32_t prefix = builder->of_block[link->parent];
    struct prefix_hop step = {prefix, link->parent, link->word,
                              builder->search->sizes[link->parent],
                              builder->steps[prefix].length + 1};
    if (!is_repeat(builder, step)) {
        prefix = builder->step_count++;
        GROW(builder->steps, builder->step_capacity, builder->step_count);
        builder->steps[prefix] = step;
    }
    builder->of_block[block] = prefix;
}

static uint32_t prefix_of(struct path_builder *builder, uint32_t block)
{
    size_t count = 0;
    for (uint32_t at = block; !(at & PARENT_IS_ROOT) && !builder->of_block[at];
         at = builder->search->links[at].parent)
        builder->pending[count++] = at;
    while (count > 0)
        extend(builder, builder->pending[--count]);
    return builder->of_block[block];
}

static const struct root_group *group_of(const struct heap_search *search, struct parent_link link)
{
    return &search->roots->groups[link.parent & ~PARENT_IS_ROOT];
}

/* Where in a block the pointer that reached it points. */
static uint64_t entry_of(const struct heap_search *search, struct parent_link link,
                         struct span block)
{
    if (link.parent == PARENT_NONE)
        return 0;
    const struct root_group *group = link.parent & PARENT_IS_ROOT ? group_of(search, link) : NULL;
    uint64_t holder =
        group ? group->span.start : block_index_get(search->blocks, link.parent).span.start;
    uint64_t value = group && group->values
                         ? group->values[link.word]
                         : target_word(search->target, holder + UINT64_C(8) * link.word);
    return span_holds(block, value) ? value - block.start : 0;
}

static struct heap_root root_of(const struct heap_search *search, struct parent_link link)
{
    if (link.parent == PARENT_NONE)
        return (struct heap_root){.kind = ROOT_UNCOLLECTABLE};
    const struct root_group *group = group_of(search, link);
    uint64_t address = group->values ? 0 : group->span.start + UINT64_C(8) * link.word;
    return (struct heap_root){group->kind, address, group->thread};
}

static struct heap_hop hop_of(const struct heap_search *search, uint32_t block, uint32_t word)
{
    struct span span = block_index_get(search->blocks, block).span;
    return (struct heap_hop){
        .address = span.start,
        .bytes = span.end - span.start,
        .entry = entry_of(search, search->links[block], span),
        .offset = UINT64_C(8) * word,
    };
}

/* The chain is filled from its end. */
void path_builder_chain(struct path_builder *builder, uint32_t block, struct heap_chain *chain)
{
    const struct heap_search *search = builder->search;
    const struct parent_link *links = search->links;
    size_t last_count = 0;
    uint32_t anchor = block;
    for (; last_count < LAST_HOPS && !(links[anchor].parent & PARENT_IS_ROOT); last_count++)
        anchor = links[anchor].parent;
    uint32_t prefix = prefix_of(builder, anchor);

    size_t index = chain->length = builder->steps[prefix].length + last_count + 1;
    chain->hops[--index] = hop_of(search, block, 0);
    for (; block != anchor; block = links[block].parent)
        chain->hops[--index] = hop_of(search, links[block].parent, links[block].word);
    for (; prefix != EMPTY_PREFIX; prefix = builder->steps[prefix].before) {
        const struct prefix_hop *step = &builder->steps[prefix];
        chain->hops[--index] = hop_of(search, step->block, step->word);
        chain->hops[index].skipped = links[block].spare - links[step->block].spare - 1;
        block = step->block;
    }
    chain->root = root_of(search, links[block]);
}

void path_builder_destroy(struct path_builder *builder)
{
    free(builder->of_block);
    free(builder->steps);
    free(builder->pending);
    free(builder);
}
