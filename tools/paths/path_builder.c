#include "tools/paths/path_builder.h"

#include "tools/support/memory.h"

#include <assert.h>
#include <stdlib.h>

enum {
    FIRST_HOPS = 8, /* are always kept, as are the last */
    LAST_HOPS = 8,
    REMEMBERED_HOPS = 8, /* a repeat is of one of so many before it */
    /* After so many, sizes no longer tell hops apart: the nodes of a list may each have their own.
     */
    EXACT_HOPS = 48,
    MOST_HOPS = 96,
};

static_assert(MOST_HOPS + LAST_HOPS + 1 <= CHAIN_MAX_HOPS, "a chain has room for a trail");

/* The last hop of a trail. Number 0 stands for a trail that is not known yet. */
struct step {
    uint32_t before;
    uint32_t parcel, word;
    uint8_t size;
    uint8_t length;
};

enum { EMPTY_TRAIL = 1 };

/* Where a parcel's trail is known, the `spare` of its link is its distance from the root. */
struct trails {
    struct search *search;
    uint32_t *of_parcel;
    struct step *steps;
    size_t step_count, step_capacity;
    uint32_t *pending; /* a stack of parcels, with room for all */
};

struct trails *trails_create(struct search *search)
{
    struct trails *trails = must_alloc(1, sizeof *trails);
    trails->search = search;
    trails->of_parcel = must_alloc(search->parcels->count, sizeof *trails->of_parcel);
    trails->pending = must_alloc(search->parcels->count, sizeof *trails->pending);
    trails->step_count = EMPTY_TRAIL + 1;
    trails->steps =
        must_grow(NULL, &trails->step_capacity, trails->step_count, sizeof *trails->steps);
    return trails;
}

static bool is_repeat(const struct trails *trails, struct step step)
{
    if (step.length <= FIRST_HOPS || step.length > MOST_HOPS)
        return step.length > MOST_HOPS;
    const struct step *earlier = &trails->steps[step.before];
    for (int i = 0; i < REMEMBERED_HOPS; i++, earlier = &trails->steps[earlier->before])
        if (earlier->word == step.word && (earlier->size == step.size || step.length > EXACT_HOPS))
            return true;
    return false;
}

/* Finds a parcel's trail from its parent's. */
static void extend(struct trails *trails, uint32_t parcel)
{
    struct link *links = trails->search->links, *link = &links[parcel];
    if (link->parent & PARENT_IS_ROOT) {
        link->spare = 0;
        trails->of_parcel[parcel] = EMPTY_TRAIL;
        return;
    }
    link->spare = links[link->parent].spare + 1;
    uint32_t trail = trails->of_parcel[link->parent];
    struct step step = {trail, link->parent, link->word, trails->search->sizes[link->parent],
                        trails->steps[trail].length + 1};
    if (!is_repeat(trails, step)) {
        trail = trails->step_count++;
        trails->steps =
            must_grow(trails->steps, &trails->step_capacity, trails->step_count, sizeof step);
        trails->steps[trail] = step;
    }
    trails->of_parcel[parcel] = trail;
}

static uint32_t trail_of(struct trails *trails, uint32_t parcel)
{
    size_t count = 0;
    for (uint32_t at = parcel; !(at & PARENT_IS_ROOT) && !trails->of_parcel[at];
         at = trails->search->links[at].parent)
        trails->pending[count++] = at;
    while (count > 0)
        extend(trails, trails->pending[--count]);
    return trails->of_parcel[parcel];
}

static const struct root_group *group_of(const struct search *search, struct link link)
{
    return &search->roots->groups[link.parent & ~PARENT_IS_ROOT];
}

/* Where in a block the pointer that reached it points. */
static uint64_t entry_of(const struct search *search, struct link link, struct span block)
{
    if (link.parent == PARENT_NONE)
        return 0;
    const struct root_group *group = link.parent & PARENT_IS_ROOT ? group_of(search, link) : NULL;
    uint64_t holder =
        group ? group->span.start : parcels_get(search->parcels, link.parent).block.start;
    uint64_t value = group && group->values
                         ? group->values[link.word]
                         : frozen_word(search->frozen, holder + UINT64_C(8) * link.word);
    return span_holds(block, value) ? value - block.start : 0;
}

static struct heap_root root_of(const struct search *search, struct link link)
{
    if (link.parent == PARENT_NONE)
        return (struct heap_root){.kind = ROOT_UNCOLLECTABLE};
    const struct root_group *group = group_of(search, link);
    struct heap_root root = {
        .kind = group->kind,
        .address = group->values ? 0 : group->span.start + UINT64_C(8) * link.word,
    };
    if (group->thread) {
        root.thread = group->thread->id;
        root.is_main_thread = group->thread->is_main;
        root.thread_name = group->thread->name;
        root.registers = &group->thread->state;
        root.thread_pointer = group->thread->thread_pointer;
    }
    return root;
}

static struct heap_hop hop_of(const struct search *search, uint32_t parcel, uint32_t word)
{
    struct span block = parcels_get(search->parcels, parcel).block;
    return (struct heap_hop){
        .address = block.start,
        .bytes = block.end - block.start,
        .entry = entry_of(search, search->links[parcel], block),
        .offset = UINT64_C(8) * word,
        .is_sampled = search->marks[parcel] & MARK_SAMPLED,
    };
}

/* The chain is filled from its end. */
void trails_chain(struct trails *trails, uint32_t parcel, struct heap_chain *chain)
{
    const struct search *search = trails->search;
    const struct link *links = search->links;
    size_t last_count = 0;
    uint32_t anchor = parcel;
    for (; last_count < LAST_HOPS && !(links[anchor].parent & PARENT_IS_ROOT); last_count++)
        anchor = links[anchor].parent;
    uint32_t trail = trail_of(trails, anchor);

    size_t index = chain->length = trails->steps[trail].length + last_count + 1;
    chain->hops[--index] = hop_of(search, parcel, 0);
    for (; parcel != anchor; parcel = links[parcel].parent)
        chain->hops[--index] = hop_of(search, links[parcel].parent, links[parcel].word);
    for (; trail != EMPTY_TRAIL; trail = trails->steps[trail].before) {
        const struct step *step = &trails->steps[trail];
        chain->hops[--index] = hop_of(search, step->parcel, step->word);
        chain->hops[index].skipped = links[parcel].spare - links[step->parcel].spare - 1;
        parcel = step->parcel;
    }
    chain->root = root_of(search, links[parcel]);
}

void trails_destroy(struct trails *trails)
{
    free(trails->of_parcel);
    free(trails->steps);
    free(trails->pending);
    free(trails);
}
