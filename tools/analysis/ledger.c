/* Follows each sampled block from birth to death, and keeps its row's estimates up to date.
 *
 * A block is credited at birth, so that rows are right at any moment. The filters on lifetime can
 * judge it only at its end, and then take the credit back.
 */
#include "tools/analysis/state.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>

/* Domains flush when they please, so in format 3 a block's fate may be read before its birth. */
static struct live_block *find_or_await(struct analysis_state *state, uint64_t number)
{
    struct live_block *live = live_blocks_find(&state->live, number);
    if (live || state->public.file.info.version < 3)
        return live;
    live = live_blocks_add(&state->live, number);
    live->use = SLOT_AWAITED;
    live->block = (struct block){.row = NO_ROW};
    return live;
}

static bool is_young(const struct block *block)
{
    return block->heap == MEMGC_TRACE_MINOR && !block->promoted;
}

static struct weight weigh(const struct analysis_state *state,
                           const struct memgc_trace_allocation *allocation)
{
    double rate = state->public.file.info.rate;
    double samples = (double)allocation->samples;
    double words = (double)MAX(allocation->words + allocation->has_header, 1);
    return (struct weight){
        .samples = samples,
        .bytes = samples * state->sample_bytes,
        .objects = samples / (rate * words),
        .variance = samples * (1 - rate) * state->sample_bytes * state->sample_bytes,
    };
}

static void set_live_samples(struct analysis_state *state, uint64_t samples)
{
    struct file_summary *file = &state->public.file;
    state->live_samples = samples;
    file->live_bytes = (double)samples * state->sample_bytes;
    if (samples > state->peak_samples) {
        state->peak_samples = samples;
        file->peak_bytes = file->live_bytes;
        file->peak_us = file->now_us;
        file->peak_serial++;
    }
}

/* Keeps young_bytes and garbage_bytes: call it with -1 before a block changes, and 1 after. */
static void count_in_parts(struct file_summary *file, const struct block *block, double sign)
{
    if (is_young(block) && !block->unreachable)
        file->young_bytes += sign * block->weight.bytes;
    else if (!is_young(block) && block->unreachable)
        file->garbage_bytes += sign * block->weight.bytes;
}

static void take_back_birth(struct analysis_state *state, const struct block *block)
{
    if (block->restated)
        return;
    rows_debit(state, block->row, MEASURE_ALLOCATED, &block->weight);
    if (block->promoted)
        rows_debit(state, block->row, MEASURE_PROMOTED, &block->weight);
}

static void add_to_peak(struct analysis_state *state, const struct block *block)
{
    if (block->row >= state->peak_share_capacity)
        state->peak_shares = must_grow(state->peak_shares, &state->peak_share_capacity,
                                       block->row + 1, sizeof *state->peak_shares);
    struct peak_share *share = &state->peak_shares[block->row];
    if (share->serial != block->peak_serial)
        *share = (struct peak_share){.serial = block->peak_serial};
    weight_add(&share->weight, &block->weight);
}

static void end_block(struct analysis_state *state, struct live_block *live, uint64_t time_us,
                      bool died)
{
    struct block *block = &live->block;
    if (block->row == NO_ROW)
        return;
    block->end_us = MAX(time_us, block->born_us);
    block->died = died;
    bool admitted =
        !state->filtering || filter_admits_life(state->filter, block->born_us, block->end_us, died);
    if (died || !admitted)
        rows_debit(state, block->row, MEASURE_LIVE, &block->weight);
    else if (is_young(block))
        rows_credit(state, block->row, MEASURE_YOUNG, &block->weight);

    if (admitted) {
        uint64_t serial = state->public.file.peak_serial;
        block->peak_serial = live->born_after < serial ? serial : 0;
        if (block->peak_serial)
            add_to_peak(state, block);
        NOTIFY(state, block_ended, block);
    } else {
        take_back_birth(state, block);
    }
    block->row = NO_ROW;
}

static void promote(struct analysis_state *state, struct block *block)
{
    bool was_young = is_young(block);
    count_in_parts(&state->public.file, block, -1);
    block->promoted = true;
    count_in_parts(&state->public.file, block, 1);
    if (block->row == NO_ROW || !was_young)
        return;
    if (!block->restated)
        rows_credit(state, block->row, MEASURE_PROMOTED, &block->weight);
    NOTIFY(state, block_promoted, block);
}

/* The block stops counting as live, though its slot may stay until its death is read. */
static void bury(struct analysis_state *state, struct live_block *live, uint64_t time_us)
{
    end_block(state, live, time_us, true);
    set_live_samples(state, state->live_samples - (uint64_t)live->block.weight.samples);
    live->block.weight.samples = 0;
}

static void release(struct analysis_state *state, struct live_block *live, uint64_t time_us)
{
    bury(state, live, time_us);
    count_in_parts(&state->public.file, &live->block, -1);
    live_blocks_remove(&state->live, live);
}

static void give_birth(struct analysis_state *state, struct live_block *live,
                       const struct memgc_trace_event *event)
{
    uint32_t row = rows_find(state, event);
    live->use = SLOT_LIVE;
    live->born_after = state->public.file.peak_serial;
    live->block = (struct block){.weight = weigh(state, &event->allocation),
                                 .born_us = event->time_us,
                                 .row = row,
                                 .heap = event->allocation.heap};
    set_live_samples(state, state->live_samples + event->allocation.samples);
    count_in_parts(&state->public.file, &live->block, 1);
    if (row == NO_ROW)
        return;
    const struct weight weight = live->block.weight;
    rows_credit(state, row, MEASURE_ALLOCATED, &weight);
    rows_credit(state, row, MEASURE_LIVE, &weight);
}

void ledger_allocate(struct analysis_state *state, const struct memgc_trace_event *event)
{
    uint64_t number = event->allocation.block;
    bool may_be_awaited = state->public.file.info.version >= 3;
    struct live_block *live = may_be_awaited ? live_blocks_find(&state->live, number) : NULL;
    if (!live || live->use != SLOT_AWAITED) {
        give_birth(state, live_blocks_add(&state->live, number), event);
        return;
    }

    const struct block fate = live->block;
    give_birth(state, live, event);
    if (fate.promoted)
        promote(state, &live->block);
    if (fate.died)
        release(state, live, fate.end_us);
}

void ledger_promote(struct analysis_state *state, uint64_t number)
{
    struct live_block *live = find_or_await(state, number);
    if (live)
        promote(state, &live->block);
}

void ledger_release(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct live_block *live = find_or_await(state, event->block);
    if (live && live->use == SLOT_LIVE) {
        release(state, live, event->time_us);
    } else if (live) {
        live->block.died = true;
        live->block.end_us = event->time_us;
    }
}

void ledger_follow_path(struct analysis_state *state, const struct memgc_trace_event *event)
{
    struct live_block *live = live_blocks_find(&state->live, event->path.block);
    if (!live || live->use != SLOT_LIVE || live->block.unreachable)
        return;
    if (event->path.text) {
        live->block.reached = true;
        if (live->block.row != NO_ROW)
            NOTIFY(state, block_reached, &live->block, event->path.text);
        return;
    }
    count_in_parts(&state->public.file, &live->block, -1);
    live->block.unreachable = true;
    count_in_parts(&state->public.file, &live->block, 1);
    bury(state, live, event->time_us);
}

void ledger_start_window(struct analysis_state *state)
{
    for (size_t slot = 0; slot < state->live.count; slot++) {
        struct live_block *live = &state->live.slots[slot];
        if (live->use == SLOT_LIVE && live->block.row != NO_ROW) {
            take_back_birth(state, &live->block);
            live->block.restated = true;
        }
    }
}

void ledger_end_file(struct analysis_state *state)
{
    const struct file_summary *file = &state->public.file;
    for (size_t slot = 0; slot < state->live.count; slot++)
        if (state->live.slots[slot].use == SLOT_LIVE)
            end_block(state, &state->live.slots[slot], file->now_us, false);

    for (uint32_t row = 0; row < MIN(state->peak_share_capacity, state->public.row_count); row++)
        if (state->peak_shares[row].serial == file->peak_serial)
            rows_credit(state, row, MEASURE_PEAK, &state->peak_shares[row].weight);
    ledger_free(state);
}

void ledger_free(struct analysis_state *state)
{
    live_blocks_free(&state->live);
    free(state->peak_shares);
    state->peak_shares = NULL;
    state->peak_share_capacity = 0;
    state->live_samples = state->peak_samples = 0;
}
