#include "runtime/gc/sweep.h"

#include <string.h>

/* What these cost, in words that could be marked in the same time. */
enum { SWEEP_LARGE_WORDS = 64, SWEEP_SEGMENT_WORDS = 8 * 1024, RELEASE_SEGMENT_WORDS = 64 * 1024 };

void sweep_begin(struct space *space)
{
    space->epoch++;
    memset(space->partial, 0, sizeof space->partial);
    sweep_again(space);
}

void sweep_again(struct space *space)
{
    space->sweeping = true;
    space->granules.unswept = space->granules.segments;
    space->granules.segments = NULL;
}

static void poison_if_dead(void *object, void *space)
{
    if (!cell_test(cell_of(object), space_live_bitmap(space)))
        poison(cell_of(object), object_words(object));
}

/* The cells that were taken before this marking, and are not marked. */
static void poison_dead_cells(struct space *space, const struct cell_span *span)
{
    word *start = span_start(span);
    if (span->size_class == SPAN_MIXED) {
        cells_each(start, span_end(span), space_mark_bitmap(space), poison_if_dead, space);
        return;
    }
    word *cell = start;
    for (size_t left = span_cells(span); left > 0; left--, cell += span->cell_words) {
        bool taken =
            cell < start + span->frontier_words || cell_test(cell, space_mark_bitmap(space));
        if (taken && !cell_test(cell, space_live_bitmap(space)))
            poison(cell, span->cell_words);
    }
}

static void sweep_span(struct space *space, struct cell_span *span)
{
    size_t live_cells = span_count_bits(span, space_live_bitmap(space));
    span_clear_bits(span, space_mark_bitmap(space));

    span->epoch = space->epoch;
    span->frontier_words = 0;
    if (live_cells == 0) {
        granules_give(&space->granules, span);
    } else if (span->size_class != SPAN_MIXED && live_cells < span_cells(span)) {
        span->next = space->partial[span->size_class];
        space->partial[span->size_class] = span;
    }
}

static bool holds_too_much(const struct granules *granules, const struct sweep_policy *policy)
{
    return granules->held_bytes > policy->keep_bytes &&
           granules->held_bytes - granules->used_bytes > policy->spare_bytes;
}

static size_t release_cost(size_t bytes)
{
    return (bytes + SEGMENT_BYTES - 1) / SEGMENT_BYTES * RELEASE_SEGMENT_WORDS;
}

static size_t sweep_large(struct space *space, const struct sweep_policy *policy,
                          struct segment *segment)
{
    struct granules *granules = &space->granules;
    struct cell_span *span = &segment->spans[0];
    if (span->epoch != space->epoch)
        sweep_span(space, span);
    size_t held_bytes = granules->held_bytes;
    if (!segment->free_granules) {
        granules_keep(granules, segment, false);
    } else {
        if (policy->poison)
            poison(segment->data, GRANULE_WORDS);
        granules_retire(granules, segment);
    }
    return SWEEP_LARGE_WORDS + release_cost(held_bytes - granules->held_bytes);
}

static size_t sweep_segment(struct space *space, const struct sweep_policy *policy,
                            struct segment *segment)
{
    for (struct cell_span *span = segment_span_from(segment, 0); span; span = span_after(span)) {
        if (span->epoch == space->epoch)
            continue; /* made since the marking */
        if (policy->poison)
            poison_dead_cells(space, span);
        sweep_span(space, span);
    }

    struct granules *granules = &space->granules;
    bool empty = segment->free_granules == SEGMENT_ALL_GRANULES;
    if (empty && holds_too_much(granules, policy)) {
        granules_unmap(granules, segment);
        return RELEASE_SEGMENT_WORDS;
    }
    /* Trimming breaks up a huge page, so it waits for a larger excess. */
    bool trim = granules->held_bytes / 2 > policy->keep_bytes &&
                (segment->free_granules & segment->held_granules);
    granules_keep(granules, segment, trim);
    return trim ? RELEASE_SEGMENT_WORDS : SWEEP_SEGMENT_WORDS;
}

size_t sweep_some(struct space *space, const struct sweep_policy *policy, size_t budget_words)
{
    struct granules *granules = &space->granules;
    size_t cost_words = 0;
    while (space->sweeping && cost_words < budget_words) {
        struct segment *segment = granules->unswept;
        if (segment) {
            granules->unswept = segment->next;
            cost_words += segment->huge_bytes ? sweep_large(space, policy, segment)
                                              : sweep_segment(space, policy, segment);
        } else if (granules->spares.bytes &&
                   (!policy->spare_bytes || holds_too_much(granules, policy))) {
            cost_words += release_cost(granules_drop_spares(granules, 1));
        } else {
            space->sweeping = false;
        }
    }
    return cost_words;
}
