/* Follows each sampled block from birth to death, and keeps its row's estimates up to date.
 *
 * A block is credited at birth, so that rows are right at any moment. The filters on lifetime can
 * judge it only at its end, and then take the credit back.
 */
#include "tools/analysis/state.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Domains flush at different times, so in format 3 a block's promotion or death may be read before
 * its allocation. */
static struct live_block *find_or_await(struct analysis_state *state, uint64_t number)
{
    struct live_block *live = live_blocks_find(&state->live, number);
    if (live || state->public.file.info.version < 3)
        return live;
    live = live_blocks_add(&state->live, number);
    *live = (struct live_block){.number = number, .row = NO_ROW, .use = SLOT_AWAITED};
    return live;
}

static bool is_young(const struct live_block *live)
{
    return live->heap == MEMGC_TRACE_MINOR && !live->promoted;
}

static bool is_credited(const struct live_block *live)
{
    return live->row != NO_ROW && !live->held;
}

/* The weight of so many of the block's samples. */
static inline struct weight weigh(const struct analysis_state *state, const struct live_block *live,
                                  uint64_t count)
{
    double rate = state->public.file.info.rate;
    double samples = (double)count, sample_bytes = state->public.file.sample_bytes;
    return (struct weight){
        .samples = samples,
        .bytes = samples * sample_bytes,
        .objects = samples / (rate * (double)MAX(live->words, 1)),
        .variance = samples * (1 - rate) * sample_bytes * sample_bytes,
    };
}

static inline struct block make_block(const struct analysis_state *state,
                                      const struct live_block *live)
{
    return (struct block){.weight = weigh(state, live, live->samples),
                          .words = live->words,
                          .born_us = live->born_us,
                          .row = live->row,
                          .stack = live->stack,
                          .heap = (enum memgc_trace_heap)live->heap,
                          .dies_late = live->dies_late,
                          .promoted = live->promoted,
                          .reached = live->reached,
                          .lost = live->lost,
                          .unreachable = live->unreachable,
                          .restated = live->restated};
}

static inline struct peak_part part_of(const struct analysis_state *state,
                                       const struct live_block *live)
{
    return peak_part_of(&state->peak_scale, live->number, live->words, live->samples);
}

static void set_live_samples(struct analysis_state *state, uint64_t samples)
{
    struct file_summary *file = &state->public.file;
    state->live_samples = samples;
    file->live_bytes = (double)samples * file->sample_bytes;
    if (samples > file->most_samples) {
        file->most_samples = samples;
        file->peak_us = file->now_us;
    }
}

/* Moves the instant at which each half in the mask is counted to just after the latest birth. */
static void mark_peak(struct analysis_state *state, unsigned halves)
{
    struct file_summary *file = &state->public.file;
    for (int half = 0; half < PEAK_HALVES; half++)
        if (halves >> half & 1)
            file->peak_instants[half] = state->births;
    file->peak_bytes = peak_bytes(&state->peak);
}

/* Keeps young_bytes and garbage_bytes: call it with -1 before a block changes, and 1 after. */
static inline void count_in_parts(struct analysis_state *state, const struct live_block *live,
                                  double sign)
{
    double bytes = sign * (double)live->samples * state->public.file.sample_bytes;
    if (is_young(live) && !live->unreachable)
        state->public.file.young_bytes += bytes;
    else if (!is_young(live) && live->unreachable)
        state->public.file.garbage_bytes += bytes;
}

static void take_back_birth(struct analysis_state *state, const struct block *block)
{
    if (block->restated)
        return;
    rows_debit(state, block->row, MEASURE_ALLOCATED, &block->weight);
    if (block->promoted)
        rows_debit(state, block->row, MEASURE_PROMOTED, &block->weight);
}

static void add_to_peak(struct analysis_state *state, uint32_t row, int half,
                        const struct peak_share *share)
{
    GROW(state->peak_shares, state->peak_share_capacity, row + 1);
    struct peak_share *sum = &state->peak_shares[row][half];
    if (sum->instant != share->instant)
        *sum = (struct peak_share){.instant = share->instant};
    weight_add(&sum->weight, &share->weight);
}

/* A block that ends now was live at every instant since its birth. */
static void share_in_peak(struct analysis_state *state, const struct live_block *live,
                          const struct peak_part *part,
                          struct peak_share shares[static PEAK_HALVES])
{
    for (int half = 0; half < PEAK_HALVES; half++) {
        uint64_t instant = state->public.file.peak_instants[half];
        struct peak_share *share = &shares[half];
        share->instant = 0;
        if (live->birth > instant || part->samples[half] == 0)
            continue;
        *share = (struct peak_share){instant, weigh(state, live, part->samples[half])};
        share->weight.variance *= PEAK_VARIANCE_FACTOR;
        add_to_peak(state, live->row, half, share);
    }
}

static void end_block(struct analysis_state *state, struct live_block *live,
                      const struct peak_part *part, uint64_t time_us, bool died)
{
    if (!is_credited(live)) {
        live->row = NO_ROW;
        return;
    }
    struct block block = make_block(state, live);
    block.end_us = MAX(time_us, block.born_us);
    block.died = died;
    bool admitted =
        !state->filtering || filter_admits_life(state->filter, block.born_us, block.end_us, died);
    if (died || !admitted)
        rows_debit(state, block.row, MEASURE_LIVE, &block.weight);
    else if (is_young(live))
        rows_credit(state, block.row, MEASURE_YOUNG, &block.weight);

    if (admitted) {
        struct peak_share shares[PEAK_HALVES];
        share_in_peak(state, live, part, shares);
        block.at_peak = shares;
        NOTIFY(state, block_ended, &block);
    } else {
        take_back_birth(state, &block);
    }
    live->row = NO_ROW;
}

static void credit_promotion(struct analysis_state *state, const struct live_block *live)
{
    const struct block block = make_block(state, live);
    if (!block.restated)
        rows_credit(state, block.row, MEASURE_PROMOTED, &block.weight);
    NOTIFY(state, block_promoted, &block);
}

static void promote(struct analysis_state *state, struct live_block *live)
{
    bool was_young = is_young(live);
    count_in_parts(state, live, -1);
    live->promoted = true;
    count_in_parts(state, live, 1);
    if (is_credited(live) && was_young)
        credit_promotion(state, live);
}

/* The block stops counting as live, though its slot may stay until its death is read. */
static void end_life(struct analysis_state *state, struct live_block *live, uint64_t time_us)
{
    const struct peak_part part = part_of(state, live);
    end_block(state, live, &part, time_us, true);
    peak_remove(&state->peak, &part);
    set_live_samples(state, state->live_samples - live->samples);
}

static void release(struct analysis_state *state, struct live_block *live, uint64_t time_us)
{
    if (!live->unreachable)
        end_life(state, live, time_us);
    count_in_parts(state, live, -1);
    live_blocks_remove(&state->live, live);
}

static inline void credit_birth(struct analysis_state *state, const struct live_block *live)
{
    const struct weight weight = weigh(state, live, live->samples);
    if (!live->restated)
        rows_credit(state, live->row, MEASURE_ALLOCATED, &weight);
    rows_credit(state, live->row, MEASURE_LIVE, &weight);
}

static void add_block(struct analysis_state *state, struct live_block *live,
                      const struct memgc_trace_event *event)
{
    const struct memgc_trace_allocation *allocation = &event->allocation;
    *live = (struct live_block){.number = allocation->block,
                                .words = allocation->words + allocation->has_header,
                                .samples = allocation->samples,
                                .born_us = event->time_us,
                                .birth = ++state->births,
                                .row = rows_find(state, event),
                                .use = SLOT_LIVE,
                                .heap = allocation->heap,
                                .dies_late = state->death == DEATH_COLLECTED};
    live->stack = state->public.latest_stack;
    live->held = state->filtering && live->row != NO_ROW &&
                 rows_hold_for_name(state, live->row, live->number);
    set_live_samples(state, state->live_samples + live->samples);
    const struct peak_part part = part_of(state, live);
    unsigned halves = peak_add(&state->peak, &part);
    if (halves)
        mark_peak(state, state->public.file.process->peak_is_given ? 0 : halves);
    count_in_parts(state, live, 1);
    if (is_credited(live))
        credit_birth(state, live);
}

void accounts_allocate(struct analysis_state *state, const struct memgc_trace_event *event)
{
    uint64_t number = event->allocation.block;
    bool may_be_awaited = state->public.file.info.version >= 3;
    struct live_block *live = may_be_awaited ? live_blocks_find(&state->live, number) : NULL;
    if (!live || live->use != SLOT_AWAITED) {
        add_block(state, live_blocks_add(&state->live, number), event);
        return;
    }

    const struct live_block early = *live;
    add_block(state, live, event);
    if (early.promoted)
        promote(state, live);
    if (early.died)
        release(state, live, early.died_us);
}

void accounts_follow_given_peak(struct analysis_state *state)
{
    const struct file_summary *file = &state->public.file;
    for (int half = 0; half < PEAK_HALVES; half++) {
        if (file->process->peak_events[half] == file->events) {
            state->births++; /* sets the instant apart from those of other files */
            mark_peak(state, 1U << half);
        }
    }
}

void accounts_admit(struct analysis_state *state, uint64_t number)
{
    struct live_block *live = live_blocks_find(&state->live, number);
    if (!live || !live->held || live->row == NO_ROW)
        return;
    live->held = false;
    credit_birth(state, live);
    if (live->promoted)
        credit_promotion(state, live);
}

void accounts_promote(struct analysis_state *state, uint64_t number)
{
    struct live_block *live = find_or_await(state, number);
    if (live)
        promote(state, live);
}

void accounts_release(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct live_block *live = find_or_await(state, event->block);
    if (live && live->use == SLOT_LIVE) {
        if (live->number < state->searched_below && is_credited(live))
            *live_blocks_add(&state->searched, live->number) = *live;
        release(state, live, event->time_us);
    } else if (live) {
        live->died = true;
        live->died_us = event->time_us;
    }
}

/* For the peak, the whole block ends and what is left of it is new. */
static void split_off(struct analysis_state *state, struct live_block *live, uint64_t words,
                      uint64_t samples, uint64_t time_us)
{
    const struct peak_part whole = part_of(state, live);
    struct live_block lost = *live;
    lost.samples -= samples;
    end_block(state, &lost, &whole, time_us, true);
    peak_remove(&state->peak, &whole);
    set_live_samples(state, state->live_samples - lost.samples);

    const struct weight before = weigh(state, live, samples);
    live->words = words;
    live->samples = samples;
    live->birth = ++state->births;
    const struct peak_part rest = part_of(state, live);
    mark_peak(state, peak_add(&state->peak, &rest));
    if (is_credited(live)) {
        const struct weight after = weigh(state, live, samples);
        rows_credit(state, live->row, MEASURE_LIVE, &after);
        rows_debit(state, live->row, MEASURE_LIVE, &before);
    }
}

uint32_t accounts_shrink(struct analysis_state *state, uint64_t number, uint64_t words,
                         uint64_t samples, uint64_t time_us)
{
    struct live_block *live = live_blocks_find(&state->live, number);
    if (!live || live->use != SLOT_LIVE)
        return NO_ROW;
    if (samples < live->samples)
        split_off(state, live, words, samples, time_us);
    return is_credited(live) ? live->row : NO_ROW;
}

void accounts_expect_paths(struct analysis_state *state, uint64_t below)
{
    state->searched_below = below;
    if (below == 0)
        live_blocks_free(&state->searched);
}

void accounts_follow_path(struct analysis_state *state, const struct memgc_trace_event *event)
{
    const struct live_block *dead = live_blocks_find(&state->searched, event->path.block);
    if (dead) {
        const struct block block = make_block(state, dead);
        NOTIFY(state, dead_block_searched, &block, event->path.text);
    }
    struct live_block *live = live_blocks_find(&state->live, event->path.block);
    if (!live || live->use != SLOT_LIVE || live->unreachable)
        return;
    live->lost = !event->path.text && state->in_loss_snapshot;
    if (live->lost)
        return;
    if (event->path.text) {
        live->reached = true;
        const struct block block = make_block(state, live);
        if (is_credited(live))
            NOTIFY(state, block_reached, &block, event->path.text);
        return;
    }
    count_in_parts(state, live, -1);
    live->unreachable = true;
    count_in_parts(state, live, 1);
    end_life(state, live, event->time_us);
}

void accounts_start_window(struct analysis_state *state)
{
    for (size_t slot = 0; slot < state->live.count; slot++) {
        struct live_block *live = &state->live.slots[slot];
        if (live->use != SLOT_LIVE)
            continue;
        const struct block block = make_block(state, live);
        if (is_credited(live))
            take_back_birth(state, &block);
        live->restated = true;
    }
}

void accounts_end_file(struct analysis_state *state)
{
    const struct file_summary *file = &state->public.file;
    for (size_t slot = 0; slot < state->live.count; slot++) {
        struct live_block *live = &state->live.slots[slot];
        if (live->use == SLOT_LIVE) {
            const struct peak_part part = part_of(state, live);
            end_block(state, live, &part, file->now_us, false);
        }
    }

    for (uint32_t row = 0; row < MIN(state->peak_share_capacity, state->public.row_count); row++)
        for (int half = 0; half < PEAK_HALVES; half++)
            if (state->peak_shares[row][half].instant == file->peak_instants[half])
                rows_credit(state, row, MEASURE_PEAK, &state->peak_shares[row][half].weight);
    accounts_free(state);
}

void accounts_free(struct analysis_state *state)
{
    live_blocks_free(&state->live);
    accounts_expect_paths(state, 0);
    free(state->peak_shares);
    state->peak_shares = NULL;
    state->peak_share_capacity = 0;
    state->peak = (struct peak){0};
    state->live_samples = 0;
}
