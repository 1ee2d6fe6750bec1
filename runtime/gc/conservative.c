#include "runtime/gc/conservative.h"

#include "runtime/gc/coroutine.h"
#include "runtime/gc/mutator.h"

#include <string.h>

/* A word of a stack costs a minor collection a fraction of what a rooted variable does. */
enum { WORDS_PER_SLOT = 4 };

struct stack_search {
    struct memgc_heap *heap;
    uintptr_t lowest, highest; /* of the addresses that are looked for */
    void (*visit)(void *object, void *context);
    void *context;
    bool old_too;
    struct word_table segments; /* by the number of each 2 MiB that they cover */
    bool segments_are_missing;  /* from that table, for want of memory */
    size_t scanned_words;
};

static size_t segment_bytes(const struct segment *segment)
{
    return segment->huge_bytes ? segment->huge_bytes : SEGMENT_BYTES;
}

static void index_segment(struct segment *segment, void *context)
{
    struct stack_search *search = context;
    uintptr_t start = (uintptr_t)segment, end = start + segment_bytes(segment);
    search->lowest = min_size(search->lowest, start);
    search->highest = max_size(search->highest, end);
    for (uintptr_t at = start; at < end; at += SEGMENT_BYTES)
        search->segments_are_missing |=
            !word_table_put(&search->segments, at / SEGMENT_BYTES, start);
}

struct lookup {
    uintptr_t address;
    struct segment *found;
};

static void match_segment(struct segment *segment, void *context)
{
    struct lookup *lookup = context;
    if (lookup->address - (uintptr_t)segment < segment_bytes(segment))
        lookup->found = segment;
}

static word *old_cell_around(struct stack_search *search, const word *address)
{
    struct space *space = &search->heap->space;
    struct lookup lookup = {.address = (uintptr_t)address};
    lookup.found = (void *)word_table_get(&search->segments, lookup.address / SEGMENT_BYTES);
    if (!lookup.found && search->segments_are_missing)
        granules_each_segment(&space->granules, match_segment, &lookup);
    return lookup.found ? space_cell_around(space, lookup.found, address) : NULL;
}

static uint64_t *hits_at(const struct nursery *nursery, const word *address)
{
    return &nursery->hits[nursery_offset(nursery, address) / WORD_BYTES / 64];
}

/* A young object can be found only by walking its chunk. So a young address just sets a bit in
 * `hits`, and resolve_hits() walks each chunk once at the end. */
static void consider(struct stack_search *search, const word *address)
{
    struct memgc_heap *heap = search->heap;
    word *cell = NULL;
    if ((uintptr_t)address - heap->nursery.start < heap->nursery.bytes) {
        if (cell_index(address) >= SEGMENT_WORDS)
            return;
        if (nursery_has_granted(heap, address))
            *hits_at(&heap->nursery, address) |= cell_bit(address);
        if (search->old_too)
            cell = cells_around(address, space_live_bitmap(&heap->space));
    } else if (search->old_too) {
        cell = old_cell_around(search, address);
    }
    if (cell)
        search->visit(cell + 1, search->context);
}

/* A pointer just past the end of an object keeps it alive, so the word before each address is
 * considered too. */
READS_STACKS static void scan_range(const word *from, const word *to, void *context)
{
    struct stack_search *search = context;
    uintptr_t lowest = search->lowest, bytes = search->highest - lowest;
    search->scanned_words += (size_t)(to - from);
    for (; from < to; from++) {
        uintptr_t address = *from & VALUE_ADDRESS_BITS;
        if (address - lowest <= bytes) {
            consider(search, (const word *)address);
            consider(search, (const word *)address - 1);
        }
    }
}

static bool is_hit(const struct nursery *nursery, const word *cell, size_t words)
{
    for (const word *end = cell + words; cell < end; cell += 64 - cell_index(cell) % 64) {
        uint64_t hits = *hits_at(nursery, cell) >> cell_index(cell) % 64;
        if (hits)
            return cell + __builtin_ctzll(hits) < end;
    }
    return false;
}

static void visit_if_hit(void *object, void *context)
{
    struct stack_search *search = context;
    if (is_hit(&search->heap->nursery, cell_of(object), object_words(object)))
        search->visit(object, search->context);
}

static void resolve_hits(word *chunk, void *context)
{
    struct stack_search *search = context;
    const struct nursery *nursery = &search->heap->nursery;
    uint64_t *hits = hits_at(nursery, chunk), any = 0;
    size_t count = nursery->chunk_bytes / WORD_BYTES / 64;
    for (size_t i = 0; i < count; i++)
        any |= hits[i];
    if (!any)
        return;
    nursery_each_in_chunk(search->heap, chunk, visit_if_hit, search);
    memset(hits, 0, count * sizeof *hits);
}

static void search_stacks(struct stack_search *search)
{
    struct memgc_heap *heap = search->heap;
    search->lowest = min_size(search->lowest, heap->nursery.start);
    search->highest = max_size(search->highest, heap->nursery.start + heap->nursery.bytes);
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator)) {
        if (mutator->dormant && !search->old_too)
            break;
        c_stack_scan(&mutator->c_stack, scan_range, search);
        if (mutator->stack)
            c_stack_scan(&mutator->stack->c_stack, scan_range, search);
    }
    coroutines_scan(&heap->roots, search->old_too, scan_range, search);
    nursery_each_chunk(heap, resolve_hits, search);
}

void conservative_each_young(struct memgc_heap *heap, void (*visit)(void *object, void *context),
                             void *context)
{
    if (!heap->options.conservative)
        return;
    struct stack_search search = {
        .heap = heap, .lowest = SIZE_MAX, .visit = visit, .context = context};
    search_stacks(&search);
    atomic_fetch_add(&heap->roots.minor_slots, search.scanned_words / WORDS_PER_SLOT);
}

struct as_roots {
    const struct memgc_heap *heap;
    struct memgc_visitor *visitor;
};

static void visit_as_root(void *object, void *context)
{
    const struct as_roots *as_roots = context;
    as_roots->visitor->name = NULL;
    roots_visit_object(as_roots->heap, as_roots->visitor, &object);
}

void conservative_visit(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    if (!heap->options.conservative)
        return;
    struct stack_search search = {
        .heap = heap,
        .lowest = SIZE_MAX,
        .visit = visit_as_root,
        .context = &(struct as_roots){heap, visitor},
        .old_too = true,
    };
    heap_publish_runs(heap);
    granules_each_segment(&heap->space.granules, index_segment, &search);
    search_stacks(&search);
    word_table_clear(&search.segments);
}

__attribute__((noinline)) void conservative_visit_from_here(struct memgc_heap *heap,
                                                            struct memgc_visitor *visitor)
{
    struct mutator *self = pthread_getspecific(heap->thread_key);
    __builtin_unwind_init();
    if (self && !self->blocked)
        c_stack_hold(coroutine_c_stack(self));
    conservative_visit(heap, visitor);
    c_stack_keep_frame();
}
