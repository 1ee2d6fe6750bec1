#include "runtime/gc/space.h"

static size_t class_cell_words(unsigned size_class)
{
    if (size_class <= 16)
        return size_class;
    return (size_t)((size_class - 1) % 8 + 9) << ((size_class - 1) / 8 - 1);
}

/* The fewest granules for a span of this class that waste at most an eighth of it. It is one for
 * every young size. */
static size_t class_granules(unsigned size_class)
{
    size_t cell_words = class_cell_words(size_class);
    size_t words = GRANULE_WORDS;
    while (words % cell_words > words / 8)
        words += GRANULE_WORDS;
    return words / GRANULE_WORDS;
}

size_t space_granules_for_promotion(size_t young_words, unsigned workers)
{
    /* Rounding to a class adds under 1/8, and the end of a granule wastes under 1/16. */
    size_t full_granules = (young_words + young_words / 4) / GRANULE_WORDS;
    return full_granules + (size_t)YOUNG_CLASS_COUNT * workers;
}

static size_t next_set_bit(const uint64_t *bitmap, size_t from, size_t end)
{
    size_t index = from / 64;
    uint64_t bits = bitmap[index] & ~UINT64_C(0) << from % 64;
    while (!bits) {
        if (++index * 64 >= end)
            return end;
        bits = bitmap[index];
    }
    return index * 64 + (size_t)__builtin_ctzll(bits);
}

/* Moves to the next run of free cells in the same span. */
static bool advance(const struct space *space, struct cell_run *run)
{
    struct cell_span *span = run->span;
    if (!span)
        return false;
    const uint64_t *live = span_bitmap(span, space_live_bitmap(space));
    word *start = span_start(span);
    size_t last = (size_t)span->granules * GRANULE_WORDS - run->cell_words;
    size_t at = (size_t)(run->end - start);
    while (at <= last && live[at / 64] >> at % 64 & 1)
        at += run->cell_words;
    span->frontier_words = (uint32_t)at;
    if (at > last) {
        *run = (struct cell_run){0};
        return false;
    }
    size_t end = next_set_bit(live, at, last + 1);
    run->cursor = start + at;
    run->end = start + (end <= last ? end : span_cells(span) * run->cell_words);
    return true;
}

static struct cell_span *take_partial(struct space *space, unsigned size_class)
{
    struct cell_span *span = space->partial[size_class];
    if (span)
        space->partial[size_class] = span->next;
    return span;
}

static struct cell_span *format(const struct space *space, struct cell_span *span,
                                unsigned size_class)
{
    if (span) {
        span->size_class = (uint8_t)size_class;
        span->cell_words = class_cell_words(size_class);
        span->epoch = space->epoch;
    }
    return span;
}

/* The span has a free cell. */
static void enter(const struct space *space, struct cell_run *run, struct cell_span *span)
{
    *run = (struct cell_run){.end = span_start(span), .cell_words = span->cell_words, .span = span};
    advance(space, run);
}

void space_refill_for_promotion(struct space *space, struct cell_run *run, unsigned size_class)
{
    if (advance(space, run))
        return;
    pthread_mutex_lock(&space->promotion_lock);
    struct cell_span *span = take_partial(space, size_class);
    if (!span)
        span = format(space, granules_take_reserved(&space->granules), size_class);
    pthread_mutex_unlock(&space->promotion_lock);
    enter(space, run, span);
}

static struct cell_span *take_within(struct space *space, size_t granules, size_t room_bytes)
{
    return granules <= room_bytes / GRANULE_BYTES ? granules_take(&space->granules, granules)
                                                  : NULL;
}

static word *allocate_alone(struct space *space, size_t words, size_t room_bytes)
{
    size_t granules = (words + GRANULE_WORDS - 1) / GRANULE_WORDS;
    struct cell_span *span = format(space, take_within(space, granules, room_bytes), 0);
    if (!span)
        return NULL;
    span->cell_words = words;
    span->frontier_words = 1;
    return span_start(span);
}

word *space_allocate(struct space *space, struct cell_runs *runs, size_t words, size_t room_bytes)
{
    if (words > CLASS_MAX_WORDS)
        return allocate_alone(space, words, room_bytes);
    unsigned size_class = size_class_of(words);
    struct cell_run *run = &runs->of_class[size_class];
    if (run->cursor == run->end && !advance(space, run)) {
        struct cell_span *span = take_partial(space, size_class);
        if (!span)
            span = format(space, take_within(space, class_granules(size_class), room_bytes),
                          size_class);
        if (!span)
            return NULL;
        enter(space, run, span);
    }
    word *cell = run->cursor;
    run->cursor += run->cell_words;
    return cell;
}

void space_adopt(struct space *space, struct segment *segment)
{
    uint64_t used_granules = 0;
    for (unsigned granule = 0; granule < SEGMENT_GRANULES; granule++) {
        word *start = segment->data + (size_t)granule * GRANULE_WORDS, *end = start + GRANULE_WORDS;
        if (cells_next(start, end, space_live_bitmap(space)) == end)
            continue;
        used_granules |= granule_mask(granule, 1);
        segment->spans[granule] = (struct cell_span){
            .cell_words = YOUNG_MAX_WORDS,
            .epoch = space->epoch,
            .size_class = SPAN_MIXED,
            .granules = 1,
            .first_granule = granule,
        };
    }
    if (used_granules)
        granules_adopt(&space->granules, segment, used_granules);
    else
        os_unmap(segment, SEGMENT_BYTES);
}

size_t memgc_words_slow_(const void *object)
{
    return span_of(cell_of(object))->cell_words;
}

void space_publish_runs(struct cell_runs *runs)
{
    for (struct cell_run *run = runs->of_class; run < runs->of_class + CLASS_COUNT; run++)
        if (run->span)
            run->span->frontier_words = (uint32_t)(run->cursor - span_start(run->span));
}

static bool cell_is_taken(const struct space *space, const struct cell_span *span, const word *cell)
{
    return cell_test(cell, space_live_bitmap(space)) ||
           (span->epoch == space->epoch && cell < span_start(span) + span->frontier_words);
}

bool space_holds_object(const struct space *space, const word *cell)
{
    if (segment_of(cell)->free_granules >> cell_index(cell) / GRANULE_WORDS & 1)
        return false;
    const struct cell_span *span = span_of(cell);
    if (span->size_class == SPAN_MIXED)
        return cell_test(cell, space_live_bitmap(space));
    return (size_t)(cell - span_start(span)) % span->cell_words == 0 &&
           cell_is_taken(space, span, cell);
}

word *space_cell_around(const struct space *space, struct segment *segment, const word *address)
{
    if (address < segment->data)
        return NULL;
    const struct cell_span *span = &segment->spans[0];
    if (!segment->huge_bytes) {
        size_t granule = cell_index(address) / GRANULE_WORDS;
        if (granule >= SEGMENT_GRANULES || segment->free_granules >> granule & 1)
            return NULL;
        span = span_of(address);
    }
    if (span->size_class == SPAN_MIXED)
        return cells_around(address, space_live_bitmap(space));
    size_t index = (size_t)(address - span_start(span)) / span->cell_words;
    word *cell = span_start(span) + index * span->cell_words;
    return index < span_cells(span) && cell_is_taken(space, span, cell) ? cell : NULL;
}

struct space_walk {
    const struct space *space;
    void (*visit)(void *object, void *context);
    void *context;
};

static void walk_segment(struct segment *segment, void *context)
{
    const struct space_walk *walk = context;
    for (struct cell_span *span = segment_span_from(segment, 0); span; span = span_after(span)) {
        word *cell = span_start(span);
        if (span->size_class == SPAN_MIXED) {
            cells_each(cell, span_end(span), space_live_bitmap(walk->space), walk->visit,
                       walk->context);
            continue;
        }
        for (size_t left = span_cells(span); left > 0; left--, cell += span->cell_words)
            if (cell_is_taken(walk->space, span, cell))
                walk->visit(cell + 1, walk->context);
    }
}

void space_each_object(struct space *space, void (*visit)(void *object, void *context),
                       void *context)
{
    granules_each_segment(&space->granules, walk_segment,
                          &(struct space_walk){space, visit, context});
}
